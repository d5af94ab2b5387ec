package merge

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/fieldpath"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/schema"
)

// leaf is a primitive field, with its index at each level.
type leaf struct {
	schema.Field
	indexes []int
}

// columns says where a list of fields has what an event is made of.
type columns struct {
	fields        []schema.Field
	key, sequence []leaf
	// validity is ValidFrom and ValidTo, in a history.
	validity []leaf
}

// Check returns a fault.ErrConfig if the key or the sequence that a definition remembers cannot serve.
func Check(d target.Definition) error {
	_, err := findColumns(d.Fields, d.Remembered)
	return err
}

func findColumns(fields []schema.Field, r target.Remembered) (columns, error) {
	key, keyErr := findLeaves(fields, "--key", r.Key)
	sequence, sequenceErr := findLeaves(fields, "--sequence-by", r.SequenceBy)
	validity, validityErr := findLeaves(fields, "--if-exists scd2", validityPaths(r))
	for i, l := range key {
		if l.isFloat() {
			return columns{}, fault.Config("--key %q is of type %s, which cannot identify a row; choose another column, or another type with --column", r.Key[i], l.Type.Kind)
		}
	}
	return columns{fields, key, sequence, validity}, cmp.Or(keyErr, sequenceErr, validityErr)
}

func validityPaths(r target.Remembered) []string {
	if !r.History {
		return nil
	}
	return []string{ValidFrom, ValidTo}
}

func findLeaves(fields []schema.Field, flag string, paths []string) (leaves []leaf, _ error) {
	for _, path := range paths {
		f, indexes := fieldpath.Find(fields, strings.Split(path, "."))
		if f == nil || f.Type.Nested() {
			return nil, fault.Config("%s needs a single value at %s, and the table has none; athenaload describe lists its columns", flag, path)
		}
		leaves = append(leaves, leaf{*f, indexes})
	}
	return leaves, nil
}

func (l leaf) isFloat() bool { return l.Type.Kind == schema.Float || l.Type.Kind == schema.Double }

// narrow returns the columns in a list of fields that has nothing else, so that a file's other columns go unread.
func (c columns) narrow(r target.Remembered) (columns, error) {
	var paths [][]int
	for _, l := range slices.Concat(c.key, c.sequence, c.validity) {
		paths = append(paths, l.indexes)
	}
	return findColumns(prune(c.fields, paths), r)
}

func prune(fields []schema.Field, paths [][]int) (kept []schema.Field) {
	for i, f := range fields {
		var below [][]int
		for _, path := range paths {
			if path[0] == i {
				below = append(below, path[1:])
			}
		}
		if below != nil {
			f.Required, f.Type.Fields = false, prune(f.Type.Fields, below)
			kept = append(kept, f)
		}
	}
	return kept
}

// leafReader goes through a leaf's slots in a batch, each once and in order.
type leafReader struct {
	leaf
	// path is the vector at each level, and seen the number of its values so far.
	path []*column.Vector
	seen []int
}

func (l leaf) reader(batch *column.Batch) leafReader {
	r := leafReader{leaf: l, seen: make([]int, len(l.indexes))}
	vectors := batch.Columns
	for _, i := range l.indexes {
		r.path, vectors = append(r.path, &vectors[i]), vectors[i].Children
	}
	return r
}

func (r *leafReader) vector() *column.Vector { return r.path[len(r.path)-1] }

// next returns the index of the next row's value, or -1 for null.
func (r *leafReader) next(row int) int {
	index := row
	for level, v := range r.path {
		if !v.Has(index) {
			return -1
		}
		index = r.seen[level]
		r.seen[level]++
	}
	return index
}

// widenRanges makes the ranges take in the keys of a batch that has rows.
func (m *Merge) widenRanges(batch *column.Batch) {
	for i, l := range m.columns.key {
		reader := l.reader(batch)
		v := reader.vector()
		if i == len(m.ranges) {
			m.ranges = append(m.ranges, target.Range{Field: l.Field})
		}
		r := &m.ranges[i]
		for index := range v.Count {
			isFirst := m.rows == 0 && index == 0
			switch {
			case v.Layout == column.Text:
				text := v.Text(index)
				if isFirst || bytes.Compare(text, r.First) < 0 {
					r.First = append(r.First[:0], text...)
				}
				if isFirst || bytes.Compare(text, r.Last) > 0 {
					r.Last = append(r.Last[:0], text...)
				}
			case isFirst:
				r.Least, r.Greatest = v.Words[0], v.Words[0]
			default:
				r.Least, r.Greatest = min(r.Least, v.Words[index]), max(r.Greatest, v.Words[index])
			}
		}
	}
}
