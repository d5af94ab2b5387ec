package hive

import (
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/writers"
)

const runPattern = `\d{8}t\d{9}z-[a-z2-7]{10}`

var isRun = regexp.MustCompile(`^` + runPattern + `$`).MatchString

// newRun returns the id of one attempt at a load. Ids sort by time.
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

func fileName(stem string, sequence int, format writers.Format) string {
	if sequence > 0 {
		return fmt.Sprintf("%s_%05d.%s", stem, sequence, format)
	}
	return stem + "." + string(format)
}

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
	return !strings.HasPrefix(key, "/") && !strings.HasPrefix(key, ownFolder) && utf8.ValidString(key) &&
		!slices.ContainsFunc(strings.Split(key, "/"), func(name string) bool { return name == "." || name == ".." })
}

// identity is equal for equal lists only, whatever their values hold.
func identity(values []string) string { return fmt.Sprintf("%q", values) }
