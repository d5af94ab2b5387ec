package declare

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/athenaload/athenaload/internal/columns/column"
	"github.com/athenaload/athenaload/internal/columns/scalar"
	"github.com/athenaload/athenaload/schema"
)

// Numbers is what inference needs to know of some numbers to choose their type.
type Numbers struct {
	Kinds scalar.Kinds
	// Whole and Scale are the most digits that one has before and after its point.
	Whole, Scale int
}

// Join returns what is known of both sets together.
func (n Numbers) Join(other Numbers) Numbers {
	return Numbers{n.Kinds | other.Kinds, max(n.Whole, other.Whole), max(n.Scale, other.Scale)}
}

type storedNumbers struct {
	numbers Numbers
	err     error
}

// StoredNumbers describes the table's values at a path, whose type is t. It serves one goroutine at a time.
func (w *Widening) StoredNumbers(path string, t schema.Type) (Numbers, error) {
	if w.Stored == nil {
		return Numbers{Kinds: scalar.Huge}, nil // No wider type is known to hold them.
	}
	found, known := w.numbers[path]
	if !known {
		if err := w.Stored(path, func(v *column.Vector) { found.numbers.add(t, v) }); errors.Is(err, ErrStays) {
			found.numbers.Kinds = scalar.Huge
		} else if err != nil {
			found.err = fmt.Errorf("reading the table's values of %s, to widen its type: %w", path, err)
		}
		w.numbers[path] = found
	}
	return found.numbers, found.err
}

func (n *Numbers) add(t schema.Type, v *column.Vector) {
	var text []byte
	for i := range v.Count {
		switch t.Kind {
		case schema.Double:
			f := math.Float64frombits(uint64(v.Words[i]))
			if math.IsNaN(f) || math.IsInf(f, 0) {
				n.Kinds |= scalar.Huge
				continue
			}
			text = strconv.AppendFloat(text[:0], f, 'e', -1, 64)
			whole, scale := scalar.Places(text)
			*n = n.Join(Numbers{scalar.Fraction, whole, scale})
			continue
		case schema.Decimal:
			text = scalar.Decimal(v, i).Big().Append(text[:0], 10)
		default:
			text = strconv.AppendInt(text[:0], v.Words[i], 10)
		}
		n.Whole = max(n.Whole, len(bytes.TrimPrefix(text, []byte("-")))-t.Scale)
		if t.Scale == 0 {
			n.Kinds |= scalar.Classify(text, 1)
		}
	}
}
