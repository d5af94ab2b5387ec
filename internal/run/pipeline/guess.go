package pipeline

import (
	"errors"
	"reflect"
	"sync/atomic"

	"github.com/athenaload/athenaload/internal/columns/infer"
)

// ErrWrongGuess ends a pass at a chunk that changes the guessed fields. The guess's
// tree has seen that chunk, but the tally and the sink have not: the next pass starts with it.
var ErrWrongGuess = errors.New("the guessed schema was wrong")

// Guess is a schema to check while it is used.
type Guess struct {
	Tree *infer.Tree
	// schema is the tree's, for as long as its fields stay the same.
	schema atomic.Pointer[infer.Schema]
}

// NewGuess returns the guess that the tree's schema so far is its last.
func NewGuess(tree *infer.Tree, schema infer.Schema) *Guess {
	g := &Guess{Tree: tree}
	g.schema.Store(&schema)
	return g
}

// Schema returns the guessed fields, with the warnings of every record that fitted them.
func (g *Guess) Schema() *infer.Schema { return g.schema.Load() }

// learn adds a chunk's tree.
func (g *Guess) learn(seen *infer.Tree) error {
	if err := g.Tree.Merge(&seen.Root); err != nil {
		return err
	}
	// Too many leaves now may still end as a map, so only the last Resolve can refuse.
	now, err := g.Tree.Resolve()
	if err != nil || now.NeedsEveryRecord || !reflect.DeepEqual(now.Fields, g.Schema().Fields) {
		return ErrWrongGuess
	}
	g.schema.Store(&now)
	return nil
}
