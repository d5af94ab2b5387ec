package run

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

	"github.com/athenaload/athenaload/internal/fault"
	"github.com/athenaload/athenaload/internal/run/pipeline"
	"github.com/athenaload/athenaload/internal/store"
	"github.com/athenaload/athenaload/internal/store/location"
	"github.com/athenaload/athenaload/internal/store/open"
	"github.com/athenaload/athenaload/internal/table/target"
	"github.com/athenaload/athenaload/internal/write/spill"
)

// RecordError is a record that cannot be loaded.
type RecordError pipeline.RecordError

func (e *RecordError) Error() string { return e.withoutRemedy() + "; " + e.Remedy }

// Unwrap returns fault.ErrBadRecord.
func (e *RecordError) Unwrap() error { return fault.ErrBadRecord }

func (e *RecordError) withoutRemedy() string {
	what := strings.TrimSpace(e.Value + " " + e.Reason)
	if e.Path != "" {
		what = e.Path + ": " + what
	}
	return fmt.Sprintf("%s, line %d: %s", e.Input, e.Line, what)
}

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

func (r *rejects) add(bad *RecordError) error {
	line := rejectLine{bad.Input, bad.Line, bad.Path, bad.Value, bad.Reason, bad.Remedy, string(bad.Text), nil}
	if !utf8.Valid(bad.Text) {
		line.Exact = bad.Text
	}
	return r.encoder.Encode(line)
}

func (r *rejects) reset() error {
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
	if err != nil {
		return err
	}
	for decoder := json.NewDecoder(lines); err == nil && decoder.More(); {
		var line rejectLine
		if err := decoder.Decode(&line); err != nil {
			return err
		}
		if line.Exact == nil {
			line.Exact = []byte(line.Text)
		}
		err = callback(&RecordError{line.Input, line.Line, line.Path, line.Value, line.Reason, line.Remedy, line.Exact})
	}
	return err
}

func (s *Session) keepsRejects() bool { return s.settings.Rejects != "" || s.process.OnReject != nil }

// publishRejects makes the bad records the durable contents of the rejects file. What an earlier
// load left there moves to a name of its own first, which the returned warning gives.
func (s *Session) publishRejects(ctx context.Context, request target.Request, bad *rejects) (warnings []string, _ error) {
	lines, err := bad.lines()
	folder, key := location.Parse(s.settings.Rejects).Split()
	if err == nil && folder.OnS3() {
		request.Client, err = s.connection.open(ctx)
	}
	if err != nil {
		return nil, err
	}
	objects, err := open.At(request, folder.String())
	if err != nil {
		return nil, err
	}
	earlier, err := objects.Stat(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if earlier.Size > 0 {
		moved := key + "." + time.Now().UTC().Format("20060102T150405.000Z")
		if err := copyObject(ctx, objects, key, moved); err != nil {
			return nil, err
		}
		warnings = []string{fmt.Sprintf("--rejects: the records that were there already are now in %s", objects.URL(moved))}
	}
	return warnings, writeObject(ctx, objects, key, lines)
}

func copyObject(ctx context.Context, objects store.Store, from, to string) error {
	contents, err := objects.Read(ctx, from)
	if err != nil {
		return err
	}
	defer contents.Close()
	return writeObject(ctx, objects, to, contents)
}

func writeObject(ctx context.Context, objects store.Store, key string, contents io.Reader) error {
	w, err := objects.Create(ctx, key)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, contents); err != nil {
		return errors.Join(err, w.Discard())
	}
	return w.Publish()
}
