package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"

	"github.com/athenaload/athenaload/internal/columns/column"
)

const (
	maxDictionaryEntries = math.MaxUint16 // what a cell of the table can hold
	maxDictionaryBytes   = 4 << 20
	// minDictionaryValues is the fewest values that can repay a dictionary's page header.
	minDictionaryValues = 16
	goldenRatio         = 0x9e3779b97f4a7c15
)

// dictionary numbers the distinct values of one chunk in order of first appearance.
// It holds either words or texts.
type dictionary struct {
	// table is open-addressed. A cell holds an entry's number plus one, or zero if it is free.
	table []uint16
	shift uint // leaves of a hash the bits that index the table
	words []int64
	texts []textKey
	plain []byte // the texts, as the dictionary page has them
	seed  maphash.Seed
}

// textKey identifies a text of up to 16 bytes by those bytes, padded with zeros.
// A longer one has its hash for a head, and must be compared too.
type textKey struct {
	head, tail     uint64
	length, offset uint32
}

func (k *textKey) hash() uint64 {
	return (k.head ^ bits.RotateLeft64(k.tail*goldenRatio, 32) + uint64(k.length)) * goldenRatio
}

func hashWord(word int64) uint64 {
	// Whole doubles differ only in their high bits, and integers in their low ones.
	return (uint64(word) ^ uint64(word)>>32) * goldenRatio
}

func (d *dictionary) reset() {
	d.table, d.words, d.texts, d.plain = d.table[:0], d.words[:0], d.texts[:0], d.plain[:0]
}

func (d *dictionary) size() int { return len(d.words) + len(d.texts) }

func (d *dictionary) text(i int) []byte {
	return d.plain[d.texts[i].offset:][:d.texts[i].length]
}

// trialStep returns how many of a chunk's values to add between calls of worthwhile:
// enough for a dictionary that would just pay to have met about sixteen repeats.
func trialStep(total int) int { return min(4*int(math.Sqrt(float64(total)))+16, 4096) }

// worthwhile guesses, from the values seen so far, whether the chunk has at most half
// as many distinct values as values. That is so if they have repeated as often as
// random draws from that many would; a unique column fails within a step.
func (d *dictionary) worthwhile(seen, total int) bool {
	choices := min(float64(total)/2, maxDictionaryEntries)
	return float64(d.size()) <= -choices*math.Expm1(-float64(seen)/choices)
}

// reserve makes room for more entries, and reports whether that many are allowed.
func (d *dictionary) reserve(more int) bool {
	if d.size()+more > maxDictionaryEntries {
		return false
	}
	// A sparse table keeps the first probe's branch predictable.
	needed := 4*d.size() + 2*more
	if needed <= len(d.table) {
		return true
	}
	width := bits.Len(uint(needed + 2*d.size()))
	d.table, d.shift = resize(d.table, 1<<width), uint(64-width)
	clear(d.table)
	for i, word := range d.words {
		d.place(hashWord(word), i)
	}
	for i := range d.texts {
		d.place(d.texts[i].hash(), i)
	}
	return true
}

func (d *dictionary) place(hash uint64, entry int) {
	cell := int(hash >> d.shift)
	for d.table[cell] != 0 {
		cell = (cell + 1) & (len(d.table) - 1)
	}
	d.table[cell] = uint16(entry + 1)
}

// indexWords sets each of indexes to the entry of the matching word. Room must be reserved.
func (d *dictionary) indexWords(indexes []int32, words []int64) {
	table, shift, entries := d.table, d.shift&63, d.words
	indexes = indexes[:len(words)]
	for i, word := range words {
		for cell := int(hashWord(word) >> shift); ; cell = (cell + 1) & (len(table) - 1) {
			entry := int(table[cell]) - 1
			if entry < 0 {
				entry, entries = len(entries), append(entries, word)
				table[cell] = uint16(entry + 1)
			} else if entries[entry] != word {
				continue
			}
			indexes[i] = int32(entry)
			break
		}
	}
	d.words = entries
}

// indexTexts is indexWords for the texts of v that begin at from. It reports whether they fit.
func (d *dictionary) indexTexts(indexes []int32, v *column.Vector, from int) bool {
	table, shift, text, start := d.table, d.shift&63, v.Bytes, v.Start(from)
	for i, e := range v.Ends[from:][:len(indexes)] {
		end := int(e)
		key := textKey{length: uint32(end - start)}
		switch {
		case key.length > 16:
			key.head = maphash.Bytes(d.seed, text[start:end])
		case start+16 <= len(text):
			source, mask := (*[16]byte)(text[start:]), (*[16]byte)(firstBytesMask[16-key.length:])
			key.head = binary.LittleEndian.Uint64(source[:]) & binary.LittleEndian.Uint64(mask[:])
			key.tail = binary.LittleEndian.Uint64(source[8:]) & binary.LittleEndian.Uint64(mask[8:])
		default:
			var padded [16]byte
			copy(padded[:], text[start:end])
			key.head, key.tail = binary.LittleEndian.Uint64(padded[:]), binary.LittleEndian.Uint64(padded[8:])
		}
		for cell := int(key.hash() >> shift); ; cell = (cell + 1) & (len(table) - 1) {
			entry := int(table[cell]) - 1
			if entry < 0 {
				if len(d.plain)+end-start > maxDictionaryBytes {
					return false
				}
				entry = d.addText(key, text[start:end])
				table[cell] = uint16(entry + 1)
			} else if known := &d.texts[entry]; known.head != key.head || known.tail != key.tail ||
				known.length != key.length || key.length > 16 && !bytes.Equal(d.text(entry), text[start:end]) {
				continue
			}
			indexes[i] = int32(entry)
			break
		}
		start = end
	}
	return true
}

// firstBytesMask, read from 16-n, keeps the first n of sixteen bytes. It never changes.
var firstBytesMask = [32]byte{255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255}

func (d *dictionary) addText(key textKey, text []byte) int {
	d.plain = binary.LittleEndian.AppendUint32(d.plain, key.length)
	key.offset = uint32(len(d.plain))
	d.plain, d.texts = append(d.plain, text...), append(d.texts, key)
	return len(d.texts) - 1
}
