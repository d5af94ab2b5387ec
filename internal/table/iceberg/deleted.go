package iceberg

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/table/iceberg/metadata"
	"github.com/athenaload/athenaload/internal/write/readback"
	"github.com/athenaload/athenaload/schema"
	"github.com/athenaload/athenaload/writers"
)

// deletions finds the rows that delete files remove. What a file holds for more than one data file
// is kept, so that it is read once. When that passes Request.Memory, all of it is forgotten.
type deletions struct {
	*icebergSite
	table *metadata.Table

	mu sync.Mutex
	// positions holds, by delete file and then by data file, the steps from one position to the next as varints.
	positions map[string]map[string][]byte
	keys      map[keyGroup]deletedKeys
	held      int64
}

// keyGroup is the equality delete files of one partition that compare the same fields.
type keyGroup struct {
	partition partitionID
	ids       string
}

// deletedKeys holds the sequence number of each key's last delete.
type deletedKeys map[string]int64

// keyOverhead is about what a map spends on an entry.
const keyOverhead = 48

// of returns the positions of a data file's deleted rows, in order.
func (d *deletions) of(ctx context.Context, listed *inventory, data *liveFile) (positions []int64, _ error) {
	compared := map[keyGroup]bool{}
	for _, deletes := range listed.deletesOf(data) {
		var found []int64
		var err error
		if !deletes.isEquality() {
			found, err = d.byPosition(ctx, deletes, data)
		} else if group := groupOf(deletes); !compared[group] {
			compared[group] = true
			found, err = d.byEquality(ctx, listed, deletes, data)
		}
		if err != nil {
			return nil, err
		}
		positions = append(positions, found...)
	}
	slices.Sort(positions)
	return slices.DeleteFunc(slices.Compact(positions), func(p int64) bool { return p < 0 || p >= data.rows }), nil
}

func groupOf(deletes *liveFile) keyGroup {
	return keyGroup{deletes.partition, fmt.Sprint(deletes.equalityIDs)}
}

// makeRoom is called with the lock held, before another file is kept.
func (d *deletions) makeRoom() {
	if d.positions == nil || d.held > d.Request.Memory {
		d.positions, d.keys, d.held = map[string]map[string][]byte{}, map[keyGroup]deletedKeys{}, 0
	}
}

func (d *deletions) byPosition(ctx context.Context, deletes, data *liveFile) (positions []int64, _ error) {
	steps, err := d.stepsIn(ctx, deletes)
	var position int64
	for rest := steps[data.url]; len(rest) > 0; {
		step, size := binary.Varint(rest)
		position, rest = position+step, rest[size:]
		positions = append(positions, position)
	}
	return positions, err
}

// stepsIn returns a position delete file's entry of d.positions.
func (d *deletions) stepsIn(ctx context.Context, deletes *liveFile) (map[string][]byte, error) {
	if deletes.hasSoleTarget() {
		return d.readSteps(ctx, deletes)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if steps, ok := d.positions[deletes.url]; ok {
		return steps, nil
	}
	d.makeRoom()
	steps, err := d.readSteps(ctx, deletes)
	if err != nil {
		return nil, err
	}
	d.positions[deletes.url] = steps
	for url, encoded := range steps {
		d.held += int64(len(url) + cap(encoded) + keyOverhead)
	}
	return steps, nil
}

func (d *deletions) readSteps(ctx context.Context, deletes *liveFile) (map[string][]byte, error) {
	steps, last := map[string][]byte{}, map[string]int64{}
	var listedURL, url string
	return steps, d.readDeletes(ctx, deletes.url, deletes.format, func(target []byte, position int64) error {
		if string(target) != listedURL {
			listedURL, url = string(target), plainURL(string(target))
		}
		steps[url], last[url] = binary.AppendVarint(steps[url], position-last[url]), position
		return nil
	})
}

// byEquality compares a data file with all the delete files in the group of that one.
func (d *deletions) byEquality(ctx context.Context, listed *inventory, deletes, data *liveFile) (positions []int64, _ error) {
	fields, err := equalityFields(d.table, deletes.equalityIDs)
	if err != nil {
		return nil, fmt.Errorf("apply %s: %w", deletes.url, err)
	}
	keys, err := d.keysOfGroup(ctx, listed, groupOf(deletes), fields)
	if err != nil {
		return nil, err
	}
	return positions, d.eachKey(ctx, data, fields, func(key []byte, position int64) error {
		if sequence, ok := keys[string(key)]; ok && sequence > data.sequence {
			positions = append(positions, position)
		}
		return nil
	})
}

func (d *deletions) keysOfGroup(ctx context.Context, listed *inventory, group keyGroup, fields []schema.Field) (deletedKeys, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if keys, ok := d.keys[group]; ok {
		return keys, nil
	}
	d.makeRoom()
	keys, size := deletedKeys{}, int64(0)
	for _, deletes := range slices.Concat(listed.forPartition[group.partition], listed.forAll) {
		if !deletes.isEquality() || groupOf(deletes) != group {
			continue
		}
		err := d.eachKey(ctx, deletes, fields, func(key []byte, _ int64) error {
			sequence, known := keys[string(key)]
			if !known {
				size += int64(len(key) + keyOverhead)
			}
			if size > d.Request.Memory {
				return fault.Mark(fault.ErrLimit, errors.New("the equality deletes of one partition do not fit in memory; raise --memory-limit"))
			}
			keys[string(key)] = max(sequence, deletes.sequence)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	d.keys[group], d.held = keys, d.held+size
	return keys, nil
}

// equalityFields returns just the fields with those ids, within their structs. A delete
// still applies after its column is dropped, so they may come from an earlier schema.
func equalityFields(table *metadata.Table, ids []int) ([]schema.Field, error) {
	for _, s := range slices.Backward(append(slices.Clone(table.Schemas), table.Schema())) {
		all, err := fieldsOf(s.Fields(), "", nil)
		if fields, found := prune(all, ids); err == nil && found > 0 && found == len(ids) {
			return fields, nil
		}
	}
	return nil, fmt.Errorf("no schema of the table has primitive fields with the ids %v", ids)
}

func prune(fields []schema.Field, ids []int) (kept []schema.Field, found int) {
	for _, f := range fields {
		within := 0
		if f.Type.Kind == schema.Struct {
			f.Type.Fields, within = prune(f.Type.Fields, ids)
		} else if !f.Type.Nested() && slices.Contains(ids, f.ID) {
			within = 1
		}
		if within > 0 {
			f.Required = false
			kept, found = append(kept, f), found+within
		}
	}
	return kept, found
}

// eachKey visits each row's values of the fields, as bytes that are equal only for equal values. Null equals null.
func (s *icebergSite) eachKey(ctx context.Context, file *liveFile, fields []schema.Field, visit func(key []byte, position int64) error) error {
	var keys [][]byte
	var position int64
	return s.eachBatch(ctx, file.url, file.format, fields, func(batch *column.Batch) error {
		keys = slices.Grow(keys[:0], batch.Rows)[:batch.Rows]
		slots := make([]int, batch.Rows)
		for row := range keys {
			keys[row], slots[row] = keys[row][:0], row
		}
		appendValues(keys, batch.Columns, slots)
		for _, key := range keys {
			if err := visit(key, position); err != nil {
				return err
			}
			position++
		}
		return nil
	})
}

// appendValues extends each row's key. Slots has the row's slot in the vectors, or -1 within a null struct.
func appendValues(keys [][]byte, vectors []column.Vector, slots []int) {
	indexes := make([]int, len(slots))
	for i := range vectors {
		v, next := &vectors[i], 0
		for row, slot := range slots {
			indexes[row] = -1
			if slot >= 0 && v.Has(slot) {
				indexes[row] = next
				next++
			}
		}
		if v.Layout == column.Group {
			appendValues(keys, v.Children, indexes)
			continue
		}
		for row, index := range indexes {
			switch {
			case index < 0:
				keys[row] = append(keys[row], 0)
			case v.Layout == column.Text:
				keys[row] = append(appendWord(append(keys[row], 1), int64(len(v.Text(index)))), v.Text(index)...)
			case v.Layout == column.DoubleWord:
				keys[row] = appendWord(appendWord(append(keys[row], 1), v.Words[2*index]), v.Words[2*index+1])
			default:
				keys[row] = appendWord(append(keys[row], 1), v.Words[index])
			}
		}
	}
}

func appendWord(key []byte, word int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(word))
}

// readDeletes visits the rows of a position delete file.
func (s *icebergSite) readDeletes(ctx context.Context, url string, format writers.Format, visit func(url []byte, position int64) error) error {
	return s.eachBatch(ctx, url, format, deleteFields(), func(batch *column.Batch) error {
		for row := range batch.Rows {
			if err := visit(batch.Columns[0].Text(row), batch.Columns[1].Words[row]); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachBatch reads just those fields of a file.
func (s *icebergSite) eachBatch(ctx context.Context, url string, format writers.Format, fields []schema.Field, visit func(*column.Batch) error) error {
	file, err := s.openFile(ctx, url, format)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	options := readback.Options{Format: format, Fields: fields}
	for _, f := range fields {
		options.Only = append(options.Only, f.Name)
	}
	reader, err := readback.Open(file, file.Size(), options)
	for batch := column.NewBatch(fields); err == nil; {
		if err := ctx.Err(); err != nil {
			return err
		}
		switch err = reader.Read(batch); {
		case err == io.EOF: //nolint:errorlint // A wrapped one is the store's, and no end of the rows.
			return nil
		case err == nil:
			err = visit(batch)
		}
	}
	return fmt.Errorf("read %s: %w", url, err)
}
