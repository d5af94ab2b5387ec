package input

import (
	"slices"
	"sort"

	"github.com/athenaload/athenaload/internal/read/jsontext"
)

const (
	// maxRecord is the size of the largest record.
	maxRecord = 64 << 20

	defaultChunkSize = 1 << 20
)

// Chunk is whole lines of one source, or of several small ones in a row.
// Its line numbers run on through all of them, and [Chunk.Origin] turns one into a place in a source.
type Chunk struct {
	// Input names the first source as the user did, and File by its canonical path, if it has one, in valid UTF-8.
	Input, File string
	// Data ends in '\n'. It is UTF-8 unless the input is broken, which is for the scanner to find.
	Data []byte
	// Line is the number of the first line, from 1.
	Line int64
	// Lines is nil for line-delimited input. Otherwise line i of Data is one record,
	// or one piece of junk, that starts on the input's line Lines[i]; each '\r' in
	// it stands for a line break in the input.
	Lines []int64
	// Converted is set if the source is not UTF-8. U+FFFD in Data may then stand for bytes that were no character.
	Converted bool
	// Folders are those that every line lies in, outermost first. They are shared, and must not be changed.
	Folders []FolderKey

	// joined has the sources after the first.
	joined []joinedSource
	// count is the number of lines in Data.
	count int
}

// FolderKey is a folder named key=value, with its escapes undone.
type FolderKey struct {
	Key, Value string
	// Null is set for the name that Hive gives a null.
	Null bool
}

// joinedSource has the chunk's lines from first on. Its own numbers for them are lower by shift.
type joinedSource struct {
	input, file  string
	first, shift int64
}

// Origin is a line of a source. Input and File are as in [Chunk].
type Origin struct {
	Input, File string
	Line        int64
}

// Origin returns where one of the chunk's lines is from.
func (c *Chunk) Origin(line int64) Origin {
	after := sort.Search(len(c.joined), func(i int) bool { return c.joined[i].first > line })
	if after == 0 {
		return Origin{c.Input, c.File, line}
	}
	source := c.joined[after-1]
	return Origin{source.input, source.file, line - source.shift}
}

func (c *Chunk) shiftLines(by int64) {
	c.Line += by
	for i := range c.Lines {
		c.Lines[i] += by
	}
}

// join adds the first chunk of another source, if the two are alike and fit in size bytes.
func (c *Chunk) join(next *Chunk, size int) bool {
	alike := (c.Lines == nil) == (next.Lines == nil) && c.Converted == next.Converted && slices.Equal(c.Folders, next.Folders)
	if !alike || len(c.Data)+len(next.Data) > size || c.count+next.count > maxLines {
		return false
	}
	first := c.Line + int64(c.count)
	if c.Lines != nil {
		// The last record has fewer line breaks than the chunk has bytes.
		first = c.Lines[len(c.Lines)-1] + int64(len(c.Data))
	}
	shift := first - next.Line
	next.shiftLines(shift)
	c.joined = append(c.joined, joinedSource{next.Input, next.File, first, shift})
	c.Data, c.Lines, c.count = append(reserve(c.Data, len(next.Data)), next.Data...), append(c.Lines, next.Lines...), c.count+next.count
	return true
}

// The pieces of junk that stand for a comma too many.
const (
	strayComma = ","
	lastComma  = ",]"
)

// Explain says what is wrong with a bad record's text, if that takes knowing what stood around it. Otherwise reason is "".
func (c *Chunk) Explain(text []byte) (reason, remedy string) {
	switch {
	case c.Lines == nil:
	case string(text) == lastComma:
		return "malformed JSON: a comma follows the array's last element", "remove the comma"
	case string(text) == strayComma:
		return "malformed JSON: a comma stands where a record should start", "remove the comma"
	}
	return "", ""
}

// reserve returns data with room for n more bytes, a final newline and the padding.
// Growth is steep and stops near the largest record, so that one leaves little garbage.
func reserve(data []byte, n int) []byte {
	need := len(data) + n + 1 + jsontext.Padding
	if need <= cap(data) {
		return data
	}
	size := 2 * cap(data)
	if size > maxRecord/4 {
		size = maxRecord + 2*longLine
	}
	return append(make([]byte, 0, max(need, size)), data...)
}
