package merge

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"hash/maphash"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/write/spill/sorter"
)

type eventKind byte

const (
	noEvent eventKind = iota
	rowEvent
	deleteEvent
)

// place is where a row is. File zero is the load's input, or for a stored event the remembered deletes.
type place struct {
	file     uint32
	position int64
}

const placeBytes = 4 + 8

func (p place) append(dst []byte) []byte {
	return appendWord(binary.BigEndian.AppendUint32(dst, p.file), p.position)
}

func placeAt(data []byte) place { return place{binary.BigEndian.Uint32(data), wordAt(data[4:])} }

// event is a record, a row of the table or a remembered delete.
type event struct {
	// key is a hash, which decides most comparisons, and then the length and the bytes of the key's values.
	key []byte
	// sequence holds ordered values.
	sequence []byte
	place
	kind   eventKind
	digest digest
	// validTo is the ordered value at which a row of a history ends, if it does.
	validTo []byte
}

const hashBytes = 8

// append writes the event as a record that sorts by key, sequence and place. The sequence's length comes last.
func (e event) append(dst []byte) []byte {
	dst = append(e.place.append(append(append(dst, e.key...), e.sequence...)), byte(e.kind))
	dst = append(appendWord(appendWord(dst, int64(e.digest[0])), int64(e.digest[1])), e.validTo...)
	return binary.BigEndian.AppendUint32(dst, uint32(len(e.sequence)))
}

// cutRecord takes a record apart as far as its place.
func cutRecord(record []byte) (key, sequence, rest []byte) {
	length, width := binary.Uvarint(record[hashBytes:])
	keyEnd, restEnd := hashBytes+width+int(length), len(record)-4
	sequenceEnd := keyEnd + int(binary.BigEndian.Uint32(record[restEnd:]))
	return record[:keyEnd], record[keyEnd:sequenceEnd], record[sequenceEnd:restEnd]
}

func parseEvent(record []byte) event {
	key, sequence, rest := cutRecord(record)
	at, rest := placeAt(rest), rest[placeBytes:]
	return event{key, sequence, at, eventKind(rest[0]), digest{uint64(wordAt(rest[1:])), uint64(wordAt(rest[9:]))}, rest[17:]}
}

func setPosition(record []byte, position int64) {
	_, _, rest := cutRecord(record)
	binary.BigEndian.PutUint64(rest[4:], uint64(position))
}

// appendHashedKey appends an event's key, given the bytes of its values.
func appendHashedKey(dst []byte, seed maphash.Seed, values []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, maphash.Bytes(seed, values))
	return append(binary.AppendUvarint(dst, uint64(len(values))), values...)
}

// appendDelete writes a delete as a table remembers it: its key without the hash, and its sequence.
func appendDelete(dst, key, sequence []byte) []byte {
	return append(append(dst, key[hashBytes:]...), sequence...)
}

// parseDelete undoes appendDelete, and puts the key in buffer's memory.
func parseDelete(buffer []byte, seed maphash.Seed, remembered []byte) (event, error) {
	length, width := binary.Uvarint(remembered)
	if width <= 0 || length >= uint64(len(remembered)-width) {
		return event{}, errors.New("the table remembers a delete that has no key or no sequence")
	}
	values, sequence := remembered[width:][:length], remembered[width:][length:]
	return event{key: appendHashedKey(buffer[:0], seed, values), sequence: sequence, kind: deleteEvent}, nil
}

// eventReader turns rows into events, on one goroutine.
type eventReader struct {
	columns
	seeds [2]maphash.Seed
	// ignored is nil unless digests are wanted, and then marks the columns that they leave out.
	ignored []bool

	keys, sequences, validities []leafReader
	compared                    []valueReader
	event                       event
	// validFrom is that of the last row, as an ordered value.
	validFrom, scratch []byte
}

func (m *Merge) newEventReader(c columns, digests bool) *eventReader {
	r := &eventReader{columns: c, seeds: m.seeds}
	if !digests {
		return r
	}
	for _, f := range c.fields {
		r.ignored = append(r.ignored, slices.Contains(m.Ignored, f.Name))
	}
	for _, l := range c.validity {
		r.ignored[l.indexes[0]] = true
	}
	return r
}

func (r *eventReader) start(batch *column.Batch) {
	readers := func(buffer []leafReader, leaves []leaf) []leafReader {
		buffer = buffer[:0]
		for _, l := range leaves {
			buffer = append(buffer, l.reader(batch))
		}
		return buffer
	}
	r.keys, r.sequences, r.validities = readers(r.keys, r.key), readers(r.sequences, r.sequence), readers(r.validities, r.validity)
	r.compared = r.compared[:0]
	for i, ignored := range r.ignored {
		if !ignored {
			r.compared = append(r.compared, newValueReader(r.fields[i].Type, &batch.Columns[i]))
		}
	}
}

// read must be called for each row in turn. The event is valid until the next call. A row with a null in its key is no event.
func (r *eventReader) read(row int) event {
	e := event{kind: rowEvent, sequence: r.event.sequence[:0], validTo: r.event.validTo[:0]}
	r.scratch = r.scratch[:0]
	for i := range r.keys {
		if index := r.keys[i].next(row); index >= 0 {
			r.scratch = appendKey(r.scratch, r.keys[i].vector(), index)
		} else {
			e.kind = noEvent
		}
	}
	e.key = appendHashedKey(r.event.key[:0], r.seeds[0], r.scratch)
	for i := range r.sequences {
		e.sequence = r.sequences[i].appendOrdered(e.sequence, row)
	}
	if len(r.validities) > 0 {
		r.validFrom = r.validities[0].appendOrdered(r.validFrom[:0], row)
		if e.validTo = r.validities[1].appendOrdered(e.validTo, row); e.validTo[0] == null {
			e.validTo = e.validTo[:0]
		}
	}
	r.event = e
	return e
}

// events goes through a sorter's events. After the last, its kind is noEvent.
type events struct {
	event
	cursor *sorter.Cursor
}

func sortedEvents(ctx context.Context, from *sorter.Sorter) (*events, error) {
	cursor, err := from.Sorted(ctx)
	if err != nil {
		return nil, err
	}
	all := &events{cursor: cursor}
	all.next()
	return all, nil
}

func (s *events) next() {
	s.event = event{}
	if s.cursor.Next() {
		s.event = parseEvent(s.cursor.Record())
	}
}

func (s *events) more() bool { return s.kind != noEvent }

func (s *events) isOf(key []byte) bool { return bytes.Equal(s.key, key) }

func (s *events) isAt(key, sequence []byte) bool {
	return s.isOf(key) && bytes.Equal(s.sequence, sequence)
}
