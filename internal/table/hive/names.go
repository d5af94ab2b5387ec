package hive

import (
	"crypto/rand"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/table/site"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/writers"
)

const runPattern = `\d{8}t\d{9}z-[a-z2-7]{10}`

var (
	isRun         = regexp.MustCompile(`^` + runPattern + `$`).MatchString
	startsWithRun = regexp.MustCompile(`^` + runPattern).MatchString
)

// newRun returns the id of one try at a load. Ids sort by time.
func newRun() string {
	stamp := strings.Replace(time.Now().UTC().Format("20060102t150405.000z"), ".", "", 1)
	return stamp + "-" + strings.ToLower(rand.Text()[:10])
}

// tableStem returns the table's name as the start of a file's. Athena skips a
// file whose name starts with "_" or ".".
func tableStem(table string) string {
	stem := strings.NewReplacer("/", "_", `\`, "_").Replace(table)
	if strings.HasPrefix(stem, "_") || strings.HasPrefix(stem, ".") {
		return "table" + stem
	}
	return stem
}

// appends reports whether the change keeps the table's definition and replaces neither the
// table nor a partition. Its files then carry their run, so that no other file has their names.
func appends(change target.Change) bool {
	return change.Extends() && change.Remove.Scope == target.Nothing
}

func fileName(stem string, sequence int, format writers.Format) string {
	if sequence > 0 {
		return fmt.Sprintf("%s_%05d.%s", stem, sequence, format)
	}
	return stem + "." + string(format)
}

// rewrittenName has the run, and a zero before its number, which the name of no other file of the run has.
func rewrittenName(table, run string, sequence int, format writers.Format) string {
	return fmt.Sprintf("%s_0%05d.%s", runStem(table, run), sequence, format)
}

func runStem(table, run string) string { return tableStem(table) + "-" + run }

// fileNames matches the names of a table's files, and captures their stem.
func fileNames(table string) *regexp.Regexp {
	return regexp.MustCompile(`^(` + regexp.QuoteMeta(tableStem(table)) + `(?:-` + runPattern + `)?)(?:_\d{5,})?\.(?:parquet|orc)$`)
}

// splitKey returns a key's folder, with its final slash, and its name.
func splitKey(key string) (folder, name string) {
	at := strings.LastIndexByte(key, '/') + 1
	return key[:at], key[at:]
}

// isDataKey reports whether a key can only mean something beneath the location
// that is not one of our records, and survives being written as JSON.
func isDataKey(key string) bool {
	return !strings.HasPrefix(key, "/") && !strings.HasPrefix(key, site.RecordsFolder) && utf8.ValidString(key) &&
		!slices.ContainsFunc(strings.Split(key, "/"), func(name string) bool { return name == "." || name == ".." })
}

// identity is equal for equal lists only, whatever their values hold.
func identity(values []string) string { return fmt.Sprintf("%q", values) }

// foldersOf yields the folders that hold a key, from the location itself inwards.
func foldersOf(key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for end := range len(key) {
			if (end == 0 || key[end-1] == '/') && !yield(key[:end]) {
				return
			}
		}
	}
}

// isHidden reports whether queries skip the file at this path beneath a table's or partition's folder.
func isHidden(path string) bool {
	return strings.Contains("/"+path, "/_") || strings.Contains("/"+path, "/.")
}
