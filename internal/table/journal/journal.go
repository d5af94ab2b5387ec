// Package journal keeps a table's lasting record of its changes, the inputs that they loaded and the keys that they deleted.
//
// A journal is a small root and a few segments. The table format stores the root inside
// its own commit, so the record lands with the rows. The root holds the newest entries
// and inputs itself. Older ones move to segments: objects that never change, and are merged as they gather.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/table/site"
)

// Folder holds the segments, beneath a table's location.
const Folder = site.RecordsFolder + "_journal/"

const rootVersion = 1

// root is the part of a journal that lands with a commit.
type root struct {
	site.Versioned
	Newest int64 `json:"newest"`
	// From is the newest entry that replaced the whole table and is not undone. Earlier inputs do not count.
	From   int64 `json:"from,omitempty"`
	Undone spans `json:"undone,omitempty"`
	// ForgottenBefore says that the inputs of the entries before that one may have been dropped.
	ForgottenBefore int64 `json:"forgotten_before,omitempty"`
	// UnrecordedBefore says that rows whose inputs were never recorded came before the entry with that number.
	UnrecordedBefore int64     `json:"unrecorded_before,omitempty"`
	Since            time.Time `json:"since,omitzero"`

	// Entries are the newest, newest first.
	Entries []Record `json:"entries,omitempty"`
	// Inputs are the newest, as a segment would hold them, since a path need not be text that JSON can hold.
	Inputs inline `json:"inputs,omitzero"`
	// The lists of segments have the newest first.
	EntrySegments  []segment `json:"entry_segments,omitempty"`
	InputSegments  []segment `json:"input_segments,omitempty"`
	DeleteSegments []segment `json:"delete_segments,omitempty"`
	// Replaced names the segments that were last merged into others. They stay for the readers of earlier roots.
	Replaced []string `json:"replaced,omitempty"`
}

// Journal is a table's journal as of one commit. It never changes, and implements [target.Journal].
type Journal struct {
	objects store.Store
	// where names the place of the root, for messages.
	where string
	root  root
	// written names the segments that were written to make this journal.
	written []string
}

// Open returns the journal with that root, or an empty one for no root. It sends no request.
func Open(objects store.Store, where string, data []byte) (*Journal, error) {
	j := &Journal{objects: objects, where: where, root: root{Versioned: site.Versioned{Version: rootVersion}}}
	if len(data) == 0 {
		return j, nil
	}
	var err error
	j.root, err = site.Decode[root](where, data, rootVersion)
	if err == nil {
		err = site.Damaged(where, j.root.check())
	}
	if errors.Is(err, site.ErrDamaged) {
		return nil, withAdvice(err)
	}
	if err != nil {
		return nil, err
	}
	return j, nil
}

func (r root) check() error {
	if r.From < 0 || r.From > r.Newest || !r.Undone.inOrder() {
		return errors.New("its entries' numbers do not agree")
	}
	for _, s := range slices.Concat(r.EntrySegments, r.InputSegments, r.DeleteSegments) {
		if number, named := numberOf(Folder + s.Name); !named || number > r.Newest {
			return fmt.Errorf("%q cannot be one of its segments", s.Name)
		}
	}
	return nil
}

// Damaged reports that a part of a table's journal is missing or cannot be trusted, and says what to do.
func Damaged(url string, reason error) error { return withAdvice(site.Damaged(url, reason)) }

func withAdvice(err error) error {
	return fmt.Errorf("the table's record of its loads is damaged: %w; restore it, or run `athenaload recover --abandon` "+
		"to go on without it, which keeps every row; --only-new then needs --since", err)
}

// Root returns what the table format must store in its commit.
func (j *Journal) Root() []byte {
	data, _ := json.Marshal(j.root) // only a time past the year 9999 could fail, and Add refuses one
	return data
}

// Newest returns the number of the newest entry, or zero.
func (j *Journal) Newest() int64 { return j.root.Newest }

// HoldsInputs reports whether any input, or a time from which inputs are new, is recorded.
func (j *Journal) HoldsInputs() bool {
	return j.root.Inputs.Count > 0 || len(j.root.InputSegments) > 0 || !j.root.Since.IsZero()
}

// Unrecorded reports whether the table has rows whose inputs were never recorded, and from when files are then new.
func (j *Journal) Unrecorded(context.Context) (unrecorded bool, since time.Time, err error) {
	if !j.root.unrecorded() {
		return false, time.Time{}, nil
	}
	return true, j.root.Since, nil
}

func (r root) unrecorded() bool { return r.UnrecordedBefore > r.From }

// WithUnrecorded notes that the table has gained rows which no entry accounts for.
// An earlier Since says nothing about those, so it is forgotten.
func (j *Journal) WithUnrecorded() *Journal {
	next := j.derive()
	next.root.UnrecordedBefore, next.root.Since = j.root.Newest+1, time.Time{}
	return next
}

// IsUndone reports whether the entry with that number has been taken back.
func (j *Journal) IsUndone(number int64) bool { return j.root.Undone.has(number) }

// WithUndone notes that entries were taken back, or with false that they were restored.
func (j *Journal) WithUndone(ctx context.Context, undone map[int64]bool) (*Journal, error) {
	next := j.derive()
	next.root.Undone = j.root.Undone.with(undone)
	if slices.Equal(next.root.Undone, j.root.Undone) {
		return next, nil
	}
	next.root.From = 0
	for record, err := range next.Records(ctx) {
		if err != nil {
			return nil, err
		}
		if record.Replaces && !record.Undone {
			next.root.From = record.Number
			break
		}
	}
	// The entry may be one that Salvage has dropped.
	if !next.IsUndone(j.root.From) {
		next.root.From = max(next.root.From, j.root.From)
	}
	return next, nil
}

// derive returns a copy to change. Its slices are shared, so they must be replaced and never edited.
func (j *Journal) derive() *Journal {
	return &Journal{objects: j.objects, where: j.where, root: j.root}
}
