package parquet

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/format"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

const (
	// pageBytes lets a page and its compressed form stay in the processor's cache together.
	pageBytes = 256 << 10
	// pageValues is the length of a page of dictionary indexes or booleans.
	pageValues = 64 << 10
	// minSampleStride keeps a dictionary's second trial to a small part of the work.
	minSampleStride = 8
)

// paging says where pages end, and whether they are listed in page indexes.
type paging struct {
	// A page ends with the row in which it reaches bytes of plain values, or that many values.
	bytes, plainValues, packedValues int
	indexed                          bool
}

var (
	// Bounds for each page would slow every load, and seldom let a reader skip unsorted rows.
	pagesToScan = paging{bytes: pageBytes, plainValues: math.MaxInt32, packedValues: pageValues}
	// A reader that wants one row must read a whole page of each column.
	pagesToSkip = paging{bytes: 64 << 10, plainValues: 8 << 10, packedValues: 8 << 10, indexed: true}
)

// chunk is one leaf of a row group.
type chunk struct {
	// The dictionary page is encoded last and written first.
	dictionary, data         span
	indexedPages, plainPages int
	rows, entries, nulls     int
	uncompressedSize         int64
	bounds                   bounds
	// pages lists the data pages, if the file has page indexes.
	pages []pageSummary
	// parents holds the levels of the fields whose first leaf this is, if the file may grow.
	parents []parentLevels
}

func (c *chunk) size() int64 { return c.dictionary.size() + c.data.size() }

// chunkWriter encodes leaves, one after another, and owns all the memory that this takes.
type chunkWriter struct {
	walker
	paging     paging
	pages      pageWriter
	dictionary dictionary
	body       []byte
	packed     []byte
	indexes    []int32
	words      []int64

	// The chunk in hand.
	leaf    *leaf
	chunk   *chunk
	outline outline
	written stretch // the last page
	values  cursor
	texts   textRange
	// rotating is set once values have been found to repeat, though only far apart.
	rotating bool
}

func newChunkWriter(e *encoder) *chunkWriter {
	return &chunkWriter{paging: e.paging, pages: pageWriter{codec: e.codec}, dictionary: dictionary{seed: maphash.MakeSeed()}}
}

func (w *chunkWriter) begin(batches []*column.Batch, rows int, out *output) {
	w.walker.begin(batches, rows)
	w.pages.out = out
}

// end lets go of the caller's memory, and of buffers that a huge value stretched.
func (w *chunkWriter) end() {
	w.walker.end()
	w.pages.out, w.chunk, w.texts = nil, nil, textRange{}
	if cap(w.body) > maxDictionaryBytes {
		w.body, w.pages.compressed = nil, nil
	}
}

func (w *chunkWriter) write(l *leaf, c *chunk) error {
	s, err := w.descend(l)
	if err != nil {
		return err
	}
	if l.fixedBytes() {
		if err := checkLengths(s.vectors, l.width); err != nil {
			return err
		}
	}
	w.leaf, w.chunk, w.outline, w.written = l, c, s.outline, stretch{}
	w.values, w.texts = cursor{vectors: s.vectors}, textRange{}
	w.pages.beginChunk()
	start, entries := w.pages.out.size, 0
	if s.count == 0 {
		w.writePage(w.outline.whole(), w.startPage(w.outline.whole()), format.Plain)
	} else {
		if entries, err = w.writeIndexedPages(); err != nil {
			return err
		}
		w.writePlainPages()
	}
	c.data = span{w.pages.out, start, w.pages.out.size}
	if entries > 0 {
		w.writeDictionary(entries)
		c.dictionary = span{w.pages.out, c.data.to, w.pages.out.size}
	}
	c.nulls, c.uncompressedSize = c.entries-s.count, w.pages.uncompressedSize
	if l.holdsBytes() {
		c.bounds = w.texts.bounds(l.kind != schema.Binary)
	} else if s.count > 0 {
		for _, v := range s.vectors {
			c.bounds.addValues(l, v, 0, v.Count)
		}
	}
	summarizeValues(l, c.pages, s)
	if c.rows != w.root.entries {
		return fmt.Errorf("its pages hold %d rows of %d", c.rows, w.root.entries)
	}
	return nil
}

func (w *chunkWriter) startPage(page stretch) []byte {
	return w.outline.appendLevels(w.body[:0], w.leaf, page)
}

func (w *chunkWriter) writePage(page stretch, body []byte, encoding format.Encoding) {
	entries, start := page.to-page.from, w.pages.out.size
	w.pages.writeData(body, entries, encoding)
	if w.paging.indexed {
		w.chunk.pages = append(w.chunk.pages,
			pageSummary{size: w.pages.out.size - start, firstRow: w.chunk.rows, entries: entries, values: page.slots()})
	}
	w.body, w.written = body, page
	w.chunk.entries += entries
	if w.outline.rep == nil {
		w.chunk.rows += entries
	} else {
		w.chunk.rows += bytes.Count(w.outline.rep[page.from:page.to], []byte{0})
	}
	if encoding == format.Plain {
		w.chunk.plainPages++
	} else {
		w.chunk.indexedPages++
	}
}

// writeIndexedPages writes pages for as long as a dictionary pays, and returns how many of its entries they use.
func (w *chunkWriter) writeIndexedPages() (entries int, err error) {
	if w.leaf.physical == format.Boolean || w.leaf.wide || w.outline.slots < minDictionaryValues {
		return 0, nil
	}
	w.dictionary.reset()
	w.rotating = false
	for w.written.to < w.outline.entries {
		page := w.outline.after(w.written, w.paging.packedValues)
		if !w.index(page) {
			break
		}
		entries = w.dictionary.size()
		// Some readers fail on indexes of no bits.
		hybrid := rle.Encoding{BitWidth: max(1, bits.Len(uint(entries-1)))}
		if w.packed, err = hybrid.EncodeInt32(w.packed, w.indexes); err != nil {
			return 0, err
		}
		w.writePage(page, append(append(w.startPage(page), byte(hybrid.BitWidth)), w.packed...), format.RLEDictionary)
	}
	return entries, nil
}

// index looks up the values of a page, and moves past them unless the dictionary is given up.
func (w *chunkWriter) index(page stretch) bool {
	d, values, total := &w.dictionary, w.values, w.outline.slots
	w.indexes = resize(w.indexes, page.slots())
	for done, step := 0, trialStep(total); done < page.slots(); {
		end := min(done+step, page.slots())
		if !d.reserve(end - done) {
			return false
		}
		for done < end {
			v, from, to := values.next(end - done)
			if !w.lookUp(w.indexes[done:done+to-from], v, from) {
				return false
			}
			done += to - from
		}
		if !w.dictionaryPays(values, page.fromSlot+done, total) {
			return false
		}
	}
	w.values = values
	return true
}

// lookUp sets indexes to the entries of v's values that begin at from, and reports whether they fit.
func (w *chunkWriter) lookUp(indexes []int32, v *column.Vector, from int) bool {
	if v.Layout == column.Text {
		return w.dictionary.indexTexts(indexes, v, from)
	}
	w.dictionary.indexWords(indexes, w.wordsOf(v, from, from+len(indexes)))
	return true
}

// dictionaryPays judges the dictionary after seen of total values. The rest start at the cursor.
func (w *chunkWriter) dictionaryPays(rest cursor, seen, total int) bool {
	if w.rotating {
		return w.dictionary.size() <= total/2
	}
	if w.dictionary.worthwhile(seen, total) {
		return true
	}
	w.rotating = w.repeatsLater(rest, seen, total)
	return w.rotating
}

// repeatsLater gives a dictionary a second trial, on values from all over the rest of the chunk.
// Values that come in rotation, as from devices that report in turn, look unique at first.
func (w *chunkWriter) repeatsLater(values cursor, seen, total int) bool {
	d, samples := &w.dictionary, trialStep(total)
	stride := (total - seen) / samples
	if stride < minSampleStride || !d.reserve(samples) {
		return false
	}
	var index [1]int32
	for range samples {
		values.skip(stride - 1)
		if v, from, _ := values.next(1); !w.lookUp(index[:], v, from) {
			return false
		}
	}
	return d.worthwhile(seen+samples, total)
}

// wordsOf returns a word for each of the values, valid until the next call.
func (w *chunkWriter) wordsOf(v *column.Vector, from, to int) []int64 {
	if v.Layout == column.Word {
		return v.Words[from:to]
	}
	w.words = lowWords(w.words[:0], v.Words[2*from:2*to])
	return w.words
}

func (w *chunkWriter) writeDictionary(entries int) {
	d := &w.dictionary
	if !w.leaf.holdsBytes() {
		w.body = appendWords(w.body[:0], w.leaf, d.words[:entries])
		w.pages.writeDictionary(w.body, entries)
		return
	}
	for i := range entries {
		w.texts.add(d.text(i), prefixOf(d.text(i)))
	}
	if w.leaf.fixedBytes() {
		w.body = w.body[:0]
		for i := range entries {
			w.body = append(w.body, d.text(i)...)
		}
		w.pages.writeDictionary(w.body, entries)
		return
	}
	last := d.texts[entries-1]
	w.pages.writeDictionary(d.plain[:last.offset+last.length], entries)
}

func (w *chunkWriter) writePlainPages() {
	for w.written.to < w.outline.entries {
		var values int
		switch w.leaf.physical {
		case format.Boolean:
			values = w.paging.packedValues
		case format.ByteArray:
			values = w.values.textsWithin(w.paging.bytes)
		default:
			values = max(1, w.paging.bytes/w.leaf.width)
		}
		page := w.outline.after(w.written, min(values, w.paging.plainValues))
		w.writePage(page, w.appendPlain(w.startPage(page), page.slots()), format.Plain)
	}
}

// appendPlain appends the next count values.
func (w *chunkWriter) appendPlain(body []byte, count int) []byte {
	if w.leaf.physical == format.Boolean {
		return appendBooleans(body, &w.values, count)
	}
	for count > 0 {
		v, from, to := w.values.next(count)
		switch {
		case w.leaf.fixedBytes():
			body = appendFixedBytes(body, v, from, to, &w.texts)
		case v.Layout == column.Text:
			body = appendTexts(body, v, from, to, &w.texts)
		case w.leaf.wide:
			body = appendWideDecimals(body, w.leaf.width, v.Words[2*from:2*to])
		default:
			body = appendWords(body, w.leaf, w.wordsOf(v, from, to))
		}
		count -= to - from
	}
	return body
}
