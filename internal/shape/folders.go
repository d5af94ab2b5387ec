package shape

import (
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/read/input"
	"github.com/athenaload/athenaload/schema"
)

// folderKeys is what the folders of a chunk's source give to its records.
type folderKeys struct {
	keys []folderKey
	// names has the column name of each key of a record.
	names keyCache[string]
}

type folderKey struct {
	name string
	// member is the key and its value, as JSON.
	member []byte
	// inRecord is set once the present record has shown the key.
	inRecord bool
}

// set takes a chunk's folders, and reports whether they have anything to add. Of two with one key the inner wins.
// A value is always a string: as a number, the 01 of month=01 would lose its zero.
func (f *folderKeys) set(folders []input.FolderKey, p *Plan) bool {
	f.keys = f.keys[:0]
	for _, folder := range folders {
		if p.options.Closed && p.program == nil {
			if field, _ := fieldpath.NewMatcher(p.options.Fields).Field(folder.Key); field < 0 {
				continue
			}
		}
		key := folderKey{name: schema.ColumnName(folder.Key), member: append(appendString(nil, strings.ToValidUTF8(folder.Key, "\ufffd")), ':')}
		if folder.Null {
			key.member = append(key.member, "null"...)
		} else {
			key.member = appendString(key.member, strings.ToValidUTF8(folder.Value, "\ufffd"))
		}
		f.keys = append(slices.DeleteFunc(f.keys, func(outer folderKey) bool { return outer.name == key.name }), key)
	}
	return len(f.keys) > 0
}

// addFolderKeys writes the record with the folders' keys that it lacks after its own.
func (s *Shaper) addFolderKeys(i int) int {
	if s.text.At(i) != '{' {
		return s.refuseNonObject(i)
	}
	keys, empty := s.folders.keys, true
	for k := range keys {
		keys[k].inRecord = false
	}
	end := s.members(i, func(m member) int {
		name := s.folders.names.get(s.text, m, schema.ColumnName)
		for k := range keys {
			keys[k].inRecord = keys[k].inRecord || keys[k].name == name
		}
		empty = false
		return s.skip(m.value)
	})
	if end < 0 {
		return end
	}
	s.copy(i, end-1)
	if !empty {
		s.write(",")
	}
	for _, key := range keys {
		if !key.inRecord {
			s.out.data = append(append(s.out.data, key.member...), ',')
		}
	}
	s.close('}')
	s.endLine(i)
	return end
}
