package hive

import (
	"os"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/table/site"
)

// refuseFolded keeps two partitions out of one folder on a disk that ignores
// case, where the rows of "us" would be read as, or replace, those of "US".
func (s *tableSite) refuseFolded(places []place) error {
	if s.Remote() || !ignoresCase(s.Objects) {
		return nil
	}
	caser := cases.Fold()
	fold := func(name string) string { return caser.String(norm.NFD.String(name)) }
	// spellings holds, by parent and folded name, the folders that are there or will be.
	spellings := map[string]map[string]string{}
	for _, p := range places {
		parent := ""
		for name := range strings.FieldsFuncSeq(p.Folder, func(r rune) bool { return r == '/' }) {
			if spellings[parent] == nil {
				spellings[parent] = map[string]string{}
				entries, _ := os.ReadDir(s.Objects.URL(parent)) // it need not be there yet
				for _, entry := range entries {
					spellings[parent][fold(entry.Name())] = entry.Name()
				}
			}
			folded := fold(name)
			if other, taken := spellings[parent][folded]; taken && other != name {
				return fault.Config("the partitions %q and %q would share a folder, since the disk of %s ignores letter case: "+
					"give them one spelling, or use S3 or a case-sensitive disk", parent+other, parent+name, s.Request.Location)
			}
			spellings[parent][folded] = name
			parent += name + "/"
		}
	}
	return nil
}

// ignoresCase reports whether the records' folder answers to its name in upper case too.
func ignoresCase(objects store.Store) bool {
	return location.Parse(objects.URL(site.RecordsFolder)).Is(location.Parse(objects.URL(strings.ToUpper(site.RecordsFolder))))
}
