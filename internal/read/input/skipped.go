package input

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const skippedNote = "(names that start with . or _ are skipped)"

// markers matches the hidden names that tools leave beside data, which nobody expects to be loaded.
var markers = []string{
	"_SUCCESS", "_DONE", "_started_*", "_committed_*", "_metadata", "_common_metadata", "*_$folder$", ".*.crc",
	"_temporary", "_spark_metadata", ".spark-staging*", ".hive-staging*", "_athenaload",
	".DS_Store", "._*", ".git", ".gitignore", ".gitattributes", ".gitkeep", ".keep",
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

// skippedName is a hidden file or folder that may hold data.
type skippedName struct{ name, identity string }

// skippedNames is the skipped names that no input has reached since.
type skippedNames struct {
	inOrder   []skippedName
	unreached map[string]bool // by identity
}

func (s *skippedNames) add(name skippedName) {
	if s.unreached == nil {
		s.unreached = map[string]bool{}
	}
	if !s.unreached[name.identity] {
		s.unreached[name.identity] = true
		s.inOrder = append(s.inOrder, name)
	}
}

func (s *skippedNames) remove(identity string) { delete(s.unreached, identity) }

// warnings returns one warning for all the names, or none.
func (s *skippedNames) warnings() []string {
	const mostNamed = 3
	var names []string
	for _, skipped := range s.inOrder {
		if len(names) == mostNamed {
			break
		}
		if s.unreached[skipped.identity] {
			names = append(names, strconv.Quote(skipped.name))
		}
	}
	if len(names) == 0 {
		return nil
	}
	list := strings.Join(names, ", ")
	if more := len(s.unreached) - len(names); more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return []string{"skipped " + list + ", because folders and globs leave out names that start with . or _; to load one, give it as an input"}
}
