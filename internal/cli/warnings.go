package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/athenaload/athenaload/internal/words"
)

const (
	namedPaths    = 8
	shownGroups   = 12
	pathLength    = 200
	warningLength = 1000
)

// particulars are the parts in which warnings of one kind differ.
var particulars = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'[^']*'|\d[\d,]*`)

// predicate matches the text of a warning whose path is the subject of its sentence.
var predicate = regexp.MustCompile(`^(also takes|has|holds|is|keeps|looks|stays|would) `)

// warningGroup is the first warning of a kind, and the paths of all of them.
type warningGroup struct {
	first string
	paths []string
}

// groupWarnings words the warnings for a person. Of those of the form "path: text"
// whose texts are alike, it gives the first in full and names the paths of the others.
func groupWarnings(warnings []string) []string {
	var groups []*warningGroup
	byKind := map[string]*warningGroup{}
	for _, warning := range warnings {
		path, text, found := strings.Cut(warning, ": ")
		if !found {
			groups = append(groups, &warningGroup{first: shorten(warning, warningLength)})
			continue
		}
		kind := particulars.ReplaceAllString(text, "")
		if g := byKind[kind]; g != nil && g.paths[0] != path {
			g.paths = append(g.paths, path)
			continue
		}
		separator := ": "
		if predicate.MatchString(text) {
			separator = " "
		}
		byKind[kind] = &warningGroup{first: shorten(path, pathLength) + separator + shorten(text, warningLength), paths: []string{path}}
		groups = append(groups, byKind[kind])
	}

	var lines []string
	unshown := len(warnings)
	for _, g := range groups[:min(len(groups), shownGroups)] {
		line := g.first
		if len(g.paths) > 1 {
			line += ". The same goes for " + listPaths(g.paths[1:]) + "."
		}
		lines, unshown = append(lines, line), unshown-max(len(g.paths), 1)
	}
	if unshown > 0 {
		lines = append(lines, fmt.Sprintf("this leaves out %s; --json and --log-format json give them all", words.Plural(unshown, "more warning")))
	}
	return lines
}

func listPaths(paths []string) string {
	named := slices.Clone(paths[:min(len(paths), namedPaths)])
	for i, path := range named {
		named[i] = shorten(path, pathLength)
	}
	text := strings.Join(named, ", ")
	if more := len(paths) - len(named); more > 0 {
		text += fmt.Sprintf(" and %s more", humanize.Comma(int64(more)))
	}
	return text
}
