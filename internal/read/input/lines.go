package input

import (
	"bytes"
	"io"
)

// longLine is the length at which a line of run-together documents is cut between two
// of them. No chunk size exceeds it, so the cuts depend on the input alone.
const longLine = 4 << 20

// maxLines bounds a chunk of tiny lines, each of which may cost a bad record's memory.
const maxLines = 1 << 15

// lineFramer reads line-delimited text straight into chunks.
type lineFramer struct {
	name      string
	text      *text
	chunkSize int
	eager     bool
	line      int64
}

// run fills c and calls deliver, again and again. It ends with io.EOF if the text is sound.
func (f *lineFramer) run(c *Chunk, deliver func() error) (err error) {
	for err == nil {
		if err = f.next(c); err == nil {
			err = deliver()
		}
	}
	return err
}

func (f *lineFramer) next(c *Chunk) error {
	if ahead := f.text.pending; len(ahead) > maxRecord+2 && bytes.IndexByte(ahead[:maxRecord+2], '\n') < 0 && runTogether(ahead) == 0 {
		return tooLarge(f.name, f.line)
	}
	if len(f.text.pending) == 0 && f.text.err != nil {
		return f.text.err
	}
	c.Data, c.Line, c.Lines = c.Data[:0], f.line, nil
	if cap(c.Data) > keptStore {
		c.Data = nil
	}
	// The loop repeats only while the data is part of one line.
	for step, checkpoint := f.chunkSize, longLine; ; step = min(2*step, longLine/4) {
		have := len(c.Data)
		step = min(step, checkpoint-have)
		data := reserve(c.Data, step)
		n, err := f.text.fillSoon(data[have : have+step])
		c.Data = data[:have+n]
		if err != nil && err != io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return err
		}
		if i := bytes.LastIndexByte(c.Data[have:], '\n'); i >= 0 && (err == nil || have > 0) {
			return f.emit(c, have+i+1)
		}
		if err != nil {
			return f.emit(c, len(c.Data))
		}
		if n < step {
			// The stream is slow, and may never end its line.
			if cut := f.wholeDocuments(c.Data); cut > 0 {
				return f.emit(c, cut)
			}
			f.text.restartWait()
		}
		if len(c.Data) < checkpoint {
			continue
		}
		if cut := runTogether(c.Data); cut > 0 {
			return f.emit(c, cut)
		}
		if checkpoint > maxRecord {
			return tooLarge(f.name, f.line)
		}
		checkpoint *= 2
		if checkpoint >= maxRecord {
			checkpoint = maxRecord + len("\r\n")
		}
	}
}

// wholeDocuments returns how much of an unfinished line may be handed over.
func (f *lineFramer) wholeDocuments(line []byte) int {
	if !f.eager {
		return 0
	}
	return closedDocuments(line)
}

// emit ends the chunk after n bytes, and keeps the rest for the next.
func (f *lineFramer) emit(c *Chunk, n int) error {
	if n == 0 {
		return io.EOF
	}
	if n > maxRecord {
		if first, _, _ := bytes.Cut(c.Data[:n], newline); len(bytes.TrimSuffix(first, []byte{'\r'})) > maxRecord {
			return tooLarge(f.name, f.line)
		}
	}
	lines := bytes.Count(c.Data[:n], newline)
	if lines > maxLines {
		for n, lines = 0, 0; lines < maxLines; lines++ {
			n += bytes.IndexByte(c.Data[n:], '\n') + 1
		}
	}
	f.text.unread(c.Data[n:])
	c.Data = c.Data[:n]
	blankMarks(c.Data)
	f.line += int64(lines)
	c.count = lines
	if c.Data[n-1] != '\n' {
		c.Data, c.count = append(c.Data, '\n'), lines+1
	}
	return nil
}
