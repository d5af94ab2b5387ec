package merge

import (
	"bytes"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/shape"
)

// opening is a winner whose place its sequence's bytes do not settle. The first transaction after a snapshot
// of PostgreSQL may have been logged before the snapshot's position, as were those that the snapshot has seen.
type opening struct {
	winner
	shape.Opening
}

// hold keeps such a winner back, in its right place among the others, and reports whether it is one.
func (j *judge) hold(w winner) bool {
	if j.Change.To.Remembered.Source != shape.Debezium || len(j.layouts) != 1 || j.layouts[0] != column.Text {
		return false
	}
	position, _ := cutOrderedText(w.sequence[1:])
	if _, is := shape.ParseOpening(position); !is {
		return false
	}
	// Both must outlast the buffers' next turns.
	w.sequence, j.previous.sequence = bytes.Clone(w.sequence), bytes.Clone(j.previous.sequence)
	position, _ = cutOrderedText(w.sequence[1:])
	next := opening{winner: w}
	next.Opening, _ = shape.ParseOpening(position)

	// Of an event that was sent twice, the first stands.
	if i := j.lastHeld; i < len(j.held) && bytes.Equal(j.held[i].Place, next.Place) {
		if w.kind == rowEvent && !w.isLoaded {
			j.end(w.place, nil)
		}
		return true
	}
	at := len(j.held)
	for next.IsRead && at > 0 && !j.held[at-1].IsRead && bytes.Compare(j.held[at-1].Sent, next.Sent) >= 0 {
		at--
	}
	j.held, j.lastHeld = slices.Insert(j.held, at, next), at
	return true
}

func (j *judge) followHeld() {
	for _, o := range j.held {
		j.follow(o.winner)
	}
	j.held = j.held[:0]
}
