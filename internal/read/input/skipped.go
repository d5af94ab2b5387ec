package input

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const skippedNote = "(names that start with . or _ are skipped)"

// markers matches the hidden names that tools leave beside data, which nobody expects to be loaded.
var markers = []string{
	"_SUCCESS", "_DONE", "_started", "_started_*", "_committed_*", "_metadata", "_common_metadata", "*_$folder$", ".*.crc",
	"_temporary", "_spark_metadata", ".spark-staging*", ".hive-staging*", "_athenaload",
	".DS_Store", "._*", "__MACOSX", ".git", ".gitignore", ".gitattributes", ".gitkeep", ".keep",
}

// hidden reports whether scans skip a name. A partition such as _day=1 is data.
func hidden(name string) bool {
	return strings.HasPrefix(name, ".") && name != "." ||
		strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasSuffix(name, "_$folder$")
}

func isMarker(name string) bool {
	return slices.ContainsFunc(markers, func(marker string) bool { return doublestar.MatchUnvalidated(marker, name) })
}

// hiddenPart returns path up to its first hidden name that pattern does not spell out, and
// that name. Both are empty if there is none.
func hiddenPart(path, pattern string) (part, name string) {
	end := 0
	for name := range strings.SplitSeq(path, "/") {
		end += len(name)
		if hidden(name) && !slices.ContainsFunc(strings.Split(pattern, "/"), func(spelled string) bool {
			return hidden(spelled) && doublestar.MatchUnvalidated(spelled, name)
		}) {
			return path[:end], name
		}
		end++
	}
	return "", ""
}

// skippedName is a hidden file or folder that may hold data, and the input that met it.
type skippedName struct {
	input int
	name  string
}

// skippedNames counts skipped names, and keeps the first few.
type skippedNames struct {
	first []skippedName
	count int
}

func (s *skippedNames) add(name skippedName) { s.merge(skippedNames{[]skippedName{name}, 1}) }

func (s *skippedNames) merge(other skippedNames) {
	const mostNamed = 3
	s.first, s.count = append(s.first, other.first...), s.count+other.count
	slices.SortFunc(s.first, func(a, b skippedName) int { return cmp.Or(a.input-b.input, strings.Compare(a.name, b.name)) })
	s.first = s.first[:min(len(s.first), mostNamed)]
}

// warnings returns one warning for all the names, or none.
func (s *skippedNames) warnings(reason string) []string {
	if s.count == 0 {
		return nil
	}
	var names []string
	for _, skipped := range s.first {
		names = append(names, strconv.Quote(skipped.name))
	}
	list := strings.Join(names, ", ")
	if more := s.count - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return []string{"skipped " + list + ", because " + reason}
}
