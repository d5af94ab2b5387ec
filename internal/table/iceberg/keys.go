package iceberg

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"

	"github.com/apache/iceberg-go"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
	"github.com/athenaload/athenaload/schema"
)

// A key is sorted as its hash, which decides most comparisons, and then its
// columns' values. No key is a prefix of another, so equal ones end up side by side.
const (
	hashBytes = 8
	// A loaded row is its key, its number in the load, its partition, and its number there.
	loadedSuffix = 8 + 4 + 8
	// A place is the number of a file and a position in it. An old row is its key and its place.
	placeBytes = 4 + 8
)

// keyIndex finds the rows that an upsert supersedes. Whatever grows with the
// number of rows is in sorters, each with an eighth or a quarter of the memory.
type keyIndex struct {
	*stage
	columns []keyColumn
	seed    maphash.Seed

	loaded *sorter.Sorter
	rows   uint64
	// partitionRows counts the rows of each partition so far.
	partitionRows []uint64
	record        []byte

	// The rest is kept from one attempt to the next, so that no file is read twice.
	filter filter
	// files are the load's own, and then the old ones that were searched.
	files []*placedFile
	byURL map[string]uint32
	// superseded holds places.
	superseded *sorter.Sorter
}

// keyColumn is a column of the key, with the range of its values in the load.
type keyColumn struct {
	schema.Field
	position        int
	least, greatest int64
	first, last     []byte
}

func newKeyIndex(st *stage) (*keyIndex, error) {
	positions, err := keyColumns(st.definition.Fields, st.change.Remove.Key)
	if err != nil {
		return nil, err
	}
	k := &keyIndex{stage: st, seed: maphash.MakeSeed(), byURL: map[string]uint32{}}
	k.loaded, k.superseded = k.newSorter(4), k.newSorter(8)
	for _, position := range positions {
		k.columns = append(k.columns, keyColumn{Field: st.definition.Fields[position], position: position})
	}
	return k, nil
}

func (k *keyIndex) newSorter(share int64) *sorter.Sorter {
	return sorter.New(k.Request.TempDir, keyMemory(k.Request)/share)
}

func (k *keyIndex) close() {
	_ = k.loaded.Close()
	_ = k.superseded.Close()
}

func (k *keyIndex) observe(batch *column.Batch, partitions []uint32, numbers []int64) error {
	for _, c := range k.columns {
		if batch.Columns[c.position].Count != batch.Rows {
			return fmt.Errorf("the key column %q holds a null", c.Name)
		}
	}
	for row := range batch.Rows {
		record := startKey(k.record)
		for i := range k.columns {
			record = k.columns[i].append(record, &batch.Columns[k.columns[i].position], row, k.rows == 0)
		}
		k.seal(record)
		var partition uint32
		if partitions != nil {
			partition = partitions[row]
		}
		for int(partition) >= len(k.partitionRows) {
			k.partitionRows = append(k.partitionRows, 0)
		}
		number := k.rows
		if numbers != nil {
			number = uint64(numbers[row])
		}
		record = binary.BigEndian.AppendUint64(record, number)
		k.record = appendPlace(record, partition, k.partitionRows[partition])
		k.rows++
		k.partitionRows[partition]++
		if err := k.loaded.Add(k.record); err != nil {
			return err
		}
	}
	return nil
}

func (c *keyColumn) append(key []byte, values *column.Vector, row int, isFirst bool) []byte {
	switch values.Layout {
	case column.Text:
		text := values.Text(row)
		if isFirst || bytes.Compare(text, c.first) < 0 {
			c.first = append(c.first[:0], text...)
		}
		if isFirst || bytes.Compare(text, c.last) > 0 {
			c.last = append(c.last[:0], text...)
		}
		return appendText(key, text)
	case column.DoubleWord:
		return appendWord(appendWord(key, values.Words[2*row+1]), values.Words[2*row])
	default:
		word := values.Words[row]
		if isFirst {
			c.least, c.greatest = word, word
		}
		c.least, c.greatest = min(c.least, word), max(c.greatest, word)
		return appendWord(key, word)
	}
}

// mayBeIn reports whether a file's bounds leave room for one of the load's keys.
func (k *keyIndex) mayBeIn(file iceberg.DataFile) bool {
	lowers, uppers := file.LowerBoundValues(), file.UpperBoundValues()
	for _, c := range k.columns {
		lower, upper := lowers[c.ID], uppers[c.ID]
		switch {
		case lower == nil || upper == nil || c.Type.Kind == schema.Decimal:
		case c.Type.Variant == schema.UUID: // Writers disagree on the order of UUIDs.
		case c.Type.Kind == schema.String || c.Type.Kind == schema.Binary:
			if bytes.Compare(c.last, lower) < 0 || bytes.Compare(c.first, upper) > 0 {
				return false
			}
		default:
			least, ok := boundWord(lower)
			greatest, alsoOK := boundWord(upper)
			if ok && alsoOK && (c.greatest < least || c.least > greatest) {
				return false
			}
		}
	}
	return k.rows > 0
}

// boundWord goes by length, since a column that was an int keeps its old bounds.
func boundWord(bound []byte) (int64, bool) {
	switch len(bound) {
	case 4:
		return int64(int32(binary.LittleEndian.Uint32(bound))), true
	case 8:
		return int64(binary.LittleEndian.Uint64(bound)), true
	}
	return 0, false
}

func startKey(buffer []byte) []byte { return append(buffer[:0], make([]byte, hashBytes)...) }

// seal fills in the hash of a key whose values are all there.
func (k *keyIndex) seal(key []byte) {
	binary.BigEndian.PutUint64(key, maphash.Bytes(k.seed, key[hashBytes:]))
}

func appendWord(key []byte, word int64) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(word))
}

// appendText lets a digest stand for a long value, so that a key's size is bounded.
func appendText(key, text []byte) []byte {
	const digested = 255
	if len(text) < digested {
		return append(append(key, byte(len(text))), text...)
	}
	digest := sha256.Sum256(text)
	return append(append(key, digested), digest[:]...)
}

func appendPlace(record []byte, file uint32, position uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint32(record, file), position)
}

// placeOf reads the place that ends a record.
func placeOf(record []byte) (file uint32, position uint64) {
	place := record[len(record)-placeBytes:]
	return binary.BigEndian.Uint32(place), binary.BigEndian.Uint64(place[4:])
}

// filter is a Bloom filter of the load's keys. It spares most old rows the
// sorting; with too many keys for its memory, it merely spares fewer.
type filter []uint64

func (f filter) locate(key []byte) (word *uint64, mask uint64) {
	hash := binary.BigEndian.Uint64(key)
	index, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[index], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63)
}

func (f filter) add(key []byte) {
	word, mask := f.locate(key)
	*word |= mask
}

func (f filter) mayHave(key []byte) bool {
	word, mask := f.locate(key)
	return *word&mask == mask
}
