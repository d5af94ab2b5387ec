package merge

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/schema"
)

// winner is the event that stands at one sequence of a key.
type winner struct {
	place
	kind   eventKind
	digest digest
	// isLoaded is set for one of the load's records, and replaces if a row of a history gives way to it.
	isLoaded, replaces bool
	sequence, validTo  []byte
}

// judge goes through the events of one key after another.
type judge struct {
	*Merge
	loaded, stored *events
	// now is Options.Now as an ordered value, and layouts are those of the sequence's columns.
	now     []byte
	layouts []column.Layout

	key []byte
	// previous is the key's latest winner so far, and hadRow is set if the table has a row of the key.
	previous winner
	hadRow   bool
	// Winners' bytes go to the two buffers in turn, since previous must outlast the next sequence.
	sequences [2][]byte
	turn      int
	record    []byte
	err       error
	// held has the winners that come after previous, and that a read may yet come before.
	// lastHeld is the index of the one that was held last.
	held     []opening
	lastHeld int
}

func (m *Merge) judge(ctx context.Context) error {
	loaded, stored, err := m.sortedBoth(ctx)
	if err != nil {
		return err
	}
	j := &judge{Merge: m, loaded: loaded, stored: stored, now: orderedTime(m.Now.UnixMicro())}
	empty := column.NewBatch(m.columns.fields)
	for _, l := range m.columns.sequence {
		reader := l.reader(empty)
		j.layouts = append(j.layouts, reader.vector().Layout)
	}
	var closed place
	for j.err == nil && (loaded.more() || m.DeleteMissing && stored.more()) {
		if !stored.more() || loaded.more() && bytes.Compare(loaded.key, stored.key) <= 0 {
			j.judgeKey()
			continue
		}
		// A row that was read again for its digest is there twice.
		if m.DeleteMissing && stored.place != closed {
			closed = stored.place
			j.end(closed, j.now)
			m.counts.Deleted++
		}
		stored.next()
	}
	return cmp.Or(j.err, loaded.cursor.Err(), stored.cursor.Err())
}

// judgeKey takes all the events of the load's next key.
func (j *judge) judgeKey() {
	j.key, j.previous, j.hadRow = append(j.key[:0], j.loaded.key...), winner{}, false
	for j.loaded.isOf(j.key) || j.stored.isOf(j.key) {
		least := j.loaded.sequence
		if !j.loaded.isOf(j.key) || j.stored.isOf(j.key) && bytes.Compare(j.stored.sequence, least) < 0 {
			least = j.stored.sequence
		}
		if j.previous.kind != noEvent {
			j.err = cmp.Or(j.err, j.checkOrder(j.previous.sequence, least))
		}
		j.turn = 1 - j.turn
		j.sequences[j.turn] = append(j.sequences[j.turn][:0], least...)
		if w := j.winnerAt(j.sequences[j.turn]); !j.hold(w) {
			j.followHeld()
			j.follow(w)
		}
	}
	j.followHeld()
	if !j.history {
		j.count(j.previous, j.hadRow)
	}
	j.keep(j.previous, nil)
}

// checkOrder refuses two sequences whose order as text, which nobody declared, is not that of the numbers in them.
func (j *judge) checkOrder(earlier, later []byte) error {
	for i, layout := range j.layouts {
		first, second := firstOrdered(earlier, layout), firstOrdered(later, layout)
		if first == nil || second == nil {
			return nil
		}
		if bytes.Equal(first, second) {
			earlier, later = earlier[len(first):], later[len(first):]
			continue
		}
		if layout != column.Text || j.columns.sequence[i].Origin == schema.Declared {
			return nil
		}
		first, _ = cutOrderedText(first[1:])
		second, _ = cutOrderedText(second[1:])
		if numberIn(first) > numberIn(second) {
			return &NumbersAsTextError{j.Change.To.Remembered.SequenceBy[i], string(first), string(second)}
		}
		return nil
	}
	return nil
}

// numberIn returns NaN, which is neither more nor less than another, unless the text is a plain number.
func numberIn(text []byte) float64 {
	if len(bytes.Trim(text, "-.0123456789")) == 0 {
		if number, err := strconv.ParseFloat(string(text), 64); err == nil {
			return number
		}
	}
	return math.NaN()
}

// NumbersAsTextError is a column of the sequence in which the greater of two numbers comes first.
type NumbersAsTextError struct{ Path, Greater, Less string }

func (e *NumbersAsTextError) Error() string {
	return fmt.Sprintf("--sequence-by %s is text, in which %s comes before %s", e.Path, e.Greater, e.Less)
}

// winnerAt takes the key's events of one sequence. The latest to arrive wins, unless it only repeats what stands.
// A row is later than a remembered delete, which would otherwise have removed it.
func (j *judge) winnerAt(sequence []byte) winner {
	var standing, latest winner
	for s := j.stored; s.isAt(j.key, sequence); s.next() {
		if standing.kind == rowEvent && standing.place != s.place {
			j.follow(standing) // An append or another engine has repeated the key.
		}
		standing = winner{place: s.place, kind: s.kind, digest: s.digest, sequence: sequence, validTo: bytes.Clone(s.validTo)}
		j.hadRow = j.hadRow || s.kind == rowEvent
	}
	for l := j.loaded; l.isAt(j.key, sequence); l.next() {
		latest = winner{place: l.place, kind: l.kind, digest: l.digest, sequence: sequence, isLoaded: true}
	}
	switch {
	case latest.kind == noEvent || latest.kind == standing.kind && latest.digest == standing.digest:
		return standing
	case standing.kind != rowEvent:
	case j.history && j.sequenced:
		j.end(standing.place, nil)
		latest.replaces = true
	default:
		j.follow(standing)
	}
	return latest
}

// follow lets a winner end the one before it.
func (j *judge) follow(next winner) {
	switch previous := j.previous; {
	case j.history && j.sequenced:
		j.count(next, previous.kind == rowEvent || next.replaces)
		j.keep(previous, firstOrdered(next.sequence, j.layouts[0]))
	case j.history:
		j.count(next, previous.kind == rowEvent)
		j.keep(previous, j.now)
	case previous.kind == rowEvent && !previous.isLoaded:
		j.end(previous.place, nil)
	}
	j.previous = next
}

// keep makes a winner last, up to an ordered value or with nil for good.
func (j *judge) keep(w winner, until []byte) {
	switch {
	case w.isLoaded && w.kind == rowEvent:
		j.kept[w.position>>6] |= 1 << (w.position & 63)
		j.changes = true
		if until != nil {
			j.end(w.place, until)
		}
	case w.isLoaded && j.sequenced:
		j.newDeletes++
		j.record = appendDelete(j.record[:0], j.key, w.sequence)
		j.err = cmp.Or(j.err, j.deletes.Add(j.record))
	// A version only ever gets shorter, so one that was purged from a history leaves its gap.
	case w.kind == rowEvent && until != nil && (len(w.validTo) == 0 || bytes.Compare(until, w.validTo) < 0):
		j.end(w.place, until)
	}
}

// end gives a row a ValidTo, or with nil removes it.
func (j *judge) end(at place, validTo []byte) {
	if at.file > 0 && validTo != nil {
		j.files[at.file-1].closes++
	}
	j.changes = true
	j.record = append(at.append(j.record[:0]), validTo...)
	j.err = cmp.Or(j.err, j.endings.Add(j.record))
}

// count notes what a winner does, which follows a row or none.
func (j *judge) count(w winner, followsRow bool) {
	switch {
	case !w.isLoaded || w.kind == deleteEvent && !followsRow:
		return
	case w.kind == deleteEvent:
		j.counts.Deleted++
	case followsRow:
		j.counts.Updated++
	default:
		j.counts.Inserted++
	}
	j.counts.Stale--
}
