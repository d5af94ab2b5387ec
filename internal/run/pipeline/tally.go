package pipeline

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/athenaload/athenaload/internal/columns/shred"
)

// Tally counts the records of a pass.
type Tally struct {
	Rows     int64 `json:"rows"`
	Rejected int64 `json:"rejected"`
	// Filtered counts the records that shaping turned into no row.
	Filtered int64 `json:"filtered,omitempty"`
	// Deletes counts those of the rows that delete their key.
	Deletes int64 `json:"-"`
	// Notes are in order of first appearance.
	Notes []shred.Note `json:"notes,omitempty"`
}

// Note adds a note to those of its kind and path. All undecodable text shares one note, with the place of the first.
func (t *Tally) Note(note shred.Note) {
	alike := func(n shred.Note) bool {
		return n.Change == note.Change && (n.Path == note.Path || n.Change == shred.Undecodable)
	}
	if i := slices.IndexFunc(t.Notes, alike); i >= 0 {
		t.Notes[i].Count += note.Count
	} else if note.Change != shred.DroppedField || t.drops() < shred.NamedDrops {
		t.Notes = append(t.Notes, note)
	}
}

func (t *Tally) drops() (count int) {
	for _, note := range t.Notes {
		if note.Change == shred.DroppedField {
			count++
		}
	}
	return count
}

// count adds a chunk to the tally.
func (p *Pipeline) count(t *Tally, c *chunk, rows int64, result *shred.Result) error {
	before := t.Rejected
	t.Rows, t.Rejected = t.Rows+rows, t.Rejected+int64(len(result.Rejects))
	if c.shaped {
		t.Filtered += c.shaper.Filtered(result.End)
	}
	t.Deletes += int64(len(result.Deletes))
	for _, note := range result.Notes {
		t.Note(note)
	}
	if c.undecodable.Count > 0 {
		t.Note(c.undecodable)
	}
	p.OnChunk(t)
	if len(result.Rejects) == 0 {
		return nil
	}
	return p.OnRejects(c.locate(result.Rejects), before)
}

// findUndecodable notes the U+FFFD that decoding puts for bytes which are no character.
// One that the input spelled out looks the same, and is counted too.
func (c *chunk) findUndecodable() shred.Note {
	replacement := []byte("\ufffd")
	if !c.Converted || !bytes.Contains(c.Data, replacement) {
		return shred.Note{}
	}
	before, _, _ := bytes.Cut(c.Data, replacement)
	breaks := bytes.Count(before, []byte("\n"))
	line := c.Line + int64(breaks)
	if c.Lines != nil {
		line = c.Lines[breaks] + int64(bytes.Count(before[bytes.LastIndexByte(before, '\n')+1:], []byte("\r")))
	}
	at := c.Origin(line)
	return shred.Note{Change: shred.Undecodable, Path: fmt.Sprintf("%s, line %d", at.Input, at.Line), Count: int64(bytes.Count(c.Data, replacement))}
}

// RecordError is a bad record. Its Text and Row are valid only during OnRejects.
type RecordError struct {
	Input                       string
	Line                        int64
	Path, Value, Reason, Remedy string
	Text, Row                   []byte
}

// locate gives rejects, which are in order, their lines and their original text.
func (c *chunk) locate(rejects []shred.Reject) []RecordError {
	located := make([]RecordError, len(rejects))
	line, counted := 0, 0
	for i, r := range rejects {
		line, counted = line+bytes.Count(c.Data[counted:r.Start], []byte("\n")), r.Start
		e := RecordError{Line: c.Line + int64(line), Path: r.Path, Value: r.Value, Reason: r.Reason, Remedy: r.Remedy}
		e.Text = bytes.TrimRight(c.Data[r.Start:r.End], "\r")
		if c.shaped {
			c.unshape(&e)
		}
		if c.Lines != nil {
			e.Line = c.Lines[line]
		}
		if c.read.Lines != nil {
			e.Line += int64(bytes.Count(c.Data[r.Start:r.At], []byte("\r")))
			e.Text = bytes.ReplaceAll(e.Text, []byte("\r"), []byte("\n"))
		}
		if reason, remedy := c.read.Explain(e.Text); reason != "" {
			e.Reason, e.Remedy = reason, remedy
		}
		at := c.Origin(e.Line)
		e.Input, e.Line = at.Input, at.Line
		located[i] = e
	}
	return located
}

// unshape gives a bad line of a shaped chunk the text that can be mended and loaded again.
// If there is none, a row that the program gave is kept apart from the text, so that it is not shaped twice by mistake.
func (c *chunk) unshape(e *RecordError) {
	if r, isReject := c.shaper.Reject(e.Text); isReject {
		e.Path, e.Value, e.Reason, e.Remedy, e.Text = r.Path, r.Value, r.Reason, r.Remedy, r.Text
	} else if record := c.shaper.Record(e.Text); record != nil {
		e.Text = record
	} else {
		e.Text, e.Row = nil, e.Text
	}
}
