package loader

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/spill"
)

// rejectLine is a line of the rejects file.
type rejectLine struct {
	Input  string `json:"input"`
	Line   int64  `json:"line"`
	Path   string `json:"path"`
	Value  string `json:"value,omitempty"`
	Reason string `json:"reason"`
	Remedy string `json:"remedy"`
	Text   string `json:"text"`
	// Exact holds the record's bytes if they are not UTF-8, and so cannot all be in Text.
	Exact []byte `json:"text_base64,omitempty"`
}

// rejects holds a pass's bad records until it is known to be the last pass.
type rejects struct {
	first    *RecordError
	file     *spill.File
	buffered *bufio.Writer
	encoder  *json.Encoder
}

func newRejects(tempDir string) *rejects {
	r := &rejects{file: spill.NewFile(tempDir, mebibyte)}
	r.buffered = bufio.NewWriterSize(r.file, 64<<10)
	r.encoder = json.NewEncoder(r.buffered)
	r.encoder.SetEscapeHTML(false)
	return r
}

func (r *rejects) add(bad *RecordError, keep bool) error {
	if r.first == nil {
		first := *bad
		r.first, first.Text = &first, append([]byte(nil), bad.Text...)
	}
	if !keep {
		return nil
	}
	line := rejectLine{bad.Input, bad.Line, bad.Path, bad.Value, bad.Reason, bad.Remedy, string(bad.Text), nil}
	if !utf8.Valid(bad.Text) {
		line.Exact = bad.Text
	}
	return r.encoder.Encode(line)
}

func (r *rejects) reset() error {
	r.first = nil
	r.buffered.Reset(r.file)
	return r.file.Close()
}

func (r *rejects) lines() (io.Reader, error) {
	err := r.buffered.Flush()
	return io.NewSectionReader(r.file, 0, r.file.Size()), err
}

// each passes the records to a callback, in order.
func (r *rejects) each(callback func(*RecordError) error) error {
	lines, err := r.lines()
	for decoder := json.NewDecoder(lines); err == nil; {
		var line rejectLine
		if err = decoder.Decode(&line); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			break
		}
		if line.Exact == nil {
			line.Exact = []byte(line.Text)
		}
		err = callback(&RecordError{line.Input, line.Line, line.Path, line.Value, line.Reason, line.Remedy, line.Exact})
	}
	return err
}

// publishRejects makes lines the durable contents of the rejects file. What an earlier
// load left there moves to a name of its own first, which the returned warning gives.
func (s *session) publishRejects(ctx context.Context, request target.Request, lines io.Reader) (warnings []string, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("writing --rejects %s: %w", s.Rejects, err)
		}
	}()
	if onS3(s.Rejects) {
		if request.Client, err = s.connect(); err != nil {
			return nil, err
		}
	}
	cut := strings.LastIndex(s.Rejects, separatorOf(s.Rejects)) + 1
	objects, err := open.At(request, s.Rejects[:cut])
	if err != nil {
		return nil, err
	}
	key := s.Rejects[cut:]
	earlier, err := objects.Open(ctx, key)
	if err == nil {
		if earlier.Size() > 0 {
			moved := key + "." + time.Now().UTC().Format("20060102T150405.000Z")
			warnings = []string{fmt.Sprintf("--rejects: the records that were there already are now in %s", objects.URL(moved))}
			err = publish(ctx, objects, moved, bufio.NewReaderSize(io.NewSectionReader(earlier, 0, earlier.Size()), 8*mebibyte))
		}
		err = errors.Join(err, earlier.Close())
	} else if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	if err != nil {
		return nil, err
	}
	return warnings, publish(ctx, objects, key, lines)
}

func publish(ctx context.Context, objects store.Store, key string, contents io.Reader) error {
	w, err := objects.Create(ctx, key)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, contents); err != nil {
		return errors.Join(err, w.Discard())
	}
	return w.Publish()
}
