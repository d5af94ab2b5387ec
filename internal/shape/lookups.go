package shape

import (
	"regexp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/schema"
)

// lookups is what a program's text tells of the keys that it looks up. A key that it computes is not among them.
type lookups struct {
	// words are all its words and strings. Fields are the column names of the keys that it looks up, and ends those that end a path.
	words, fields, ends map[string]bool
	// reads are the paths that it does more with than set or delete.
	reads []path
}

const pathPattern = `(?: ?\.(?:[A-Za-z_]\w*|"[^"\\]*")|\.?\[(?:"[^"\\]*"|[-\d:]*)\]|\?)+`

// These match a program as gojq prints it.
var (
	// word finds words and strings, each with the dot or bracket that makes it a key to look up.
	word = regexp.MustCompile(`([.\[]?)("[^"\\]*"|\w+)`)
	// usedPath finds a deletion of plain paths, or a path with any assignment to it. Text in a string can look like one.
	usedPath = regexp.MustCompile(`\bdel\((?:` + pathPattern + `,?)+\)|(` + pathPattern + `)( \|?= )?`)
)

func findLookups(text string) lookups {
	l := lookups{words: map[string]bool{}, fields: map[string]bool{}, ends: map[string]bool{}}
	for _, match := range word.FindAllStringSubmatch(text, -1) {
		l.words[strings.Trim(match[2], `"`)] = true
	}
	for _, name := range keysIn(text) {
		l.fields[name] = true
	}
	for _, match := range usedPath.FindAllStringSubmatch(text, -1) {
		used := keysIn(match[1])
		if len(used) == 0 {
			continue
		}
		l.ends[used[len(used)-1]] = true
		if match[2] == "" {
			l.reads = append(l.reads, used)
		}
	}
	return l
}

// keysIn returns the column names of the keys that a part of a program looks up.
func keysIn(text string) (names path) {
	for _, match := range word.FindAllStringSubmatch(text, -1) {
		isIndex := match[1] == "[" && strings.Trim(match[2], "0123456789") == ""
		if match[1] != "" && !isIndex {
			names = append(names, schema.ColumnName(strings.Trim(match[2], `"`)))
		}
	}
	return names
}

// takesValueOf reports whether the program seems to read a path or a part of it, in one step or in several, as .user | .ssn does.
func (l lookups) takesValueOf(p path) bool {
	for p = slices.DeleteFunc(slices.Clone(p), func(step string) bool { return step == anyKey }); len(p) > 0 && l.fields[p[0]]; p = p[1:] {
		if slices.ContainsFunc(l.reads, func(read path) bool { return len(read) >= len(p) && slices.Equal(read[:len(p)], p) }) {
			return true
		}
	}
	return false
}

// misses reports whether the program uses hmac and looks up a key in another spelling only, and so may leave its value unhashed.
// A key with dots is a spelling of the nesting that it stands for.
func (p *program) misses(key string) bool {
	if !p.usesHMAC || p.words[key] {
		return false
	}
	parts := strings.Split(key, ".")
	isOther := func(part string) bool { return !p.fields[schema.ColumnName(part)] }
	return p.fields[schema.ColumnName(key)] || p.ends[schema.ColumnName(parts[0])] || !slices.ContainsFunc(parts, isOther)
}

// HidesKey reports whether the value of a top-level key is dropped, or may be hashed or deleted by the program.
func (p *Plan) HidesKey(key string) bool {
	name := schema.ColumnName(key)
	nested := strings.Split(key, ".")
	for i, part := range nested {
		nested[i] = schema.ColumnName(part)
	}
	return p.Drops([]string{name}) || p.Drops(nested) || p.program != nil && p.program.fields[name] && (p.program.usesHMAC || p.program.words["del"])
}
