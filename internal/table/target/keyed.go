package target

import (
	"context"
	"iter"

	"github.com/athenaload/athenaload/schema"
)

// Keyed is what a change that replaces rows by key needs of a table, as it was when it was opened.
type Keyed interface {
	// MayHold returns the URLs of the data files whose bounds leave room for a row within the ranges.
	MayHold(ctx context.Context, ranges Ranges) (map[string]bool, error)
	// Deletes yields, in any order, the Notes.Deletes that still count. Each is valid until the next.
	Deletes(ctx context.Context) iter.Seq2[[]byte, error]
}

// Ranges describes the rows that are within every one of them. With none, that is all rows.
type Ranges []Range

// Range bounds the values of a primitive field, in the form that a column.Vector has for them.
type Range struct {
	Field schema.Field
	// Least and Greatest are for a type that is stored as a word, and First and Last for text.
	Least, Greatest int64
	First, Last     []byte
}

// FileRows is some rows of a data file.
type FileRows struct {
	URL string
	// Positions rise, and count from zero. They can be gone through again.
	Positions iter.Seq[int64]
}
