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
	"github.com/athenaload/athenaload/internal/table/site"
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
	// Row takes the place of Text for a row that must not go through the program again.
	Row string `json:"row,omitempty"`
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
	line := rejectLine{bad.Input, bad.Line, bad.Path, bad.Value, bad.Reason, bad.Remedy, string(bad.Text), nil, string(bad.Row)}
	if bad.Row != nil {
		line.Remedy += "; row holds what --jq made of the record, and this table would run the program on it again, " +
			"so load the mended record from its input, or the row into another table"
	}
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
		bad := &RecordError{line.Input, line.Line, line.Path, line.Value, line.Reason, line.Remedy, line.Exact, nil}
		if line.Row != "" {
			bad.Row = []byte(line.Row)
		}
		err = callback(bad)
	}
	return err
}

func (s *Session) keepsRejects() bool { return s.settings.Rejects != "" || s.process.OnReject != nil }

// stampLayout ends the name that an earlier load's rejects move to.
const stampLayout = "20060102T150405.000Z"

// rejectsFolder returns the store that holds the rejects file, and its key there.
func (s *Session) rejectsFolder(ctx context.Context, request target.Request) (_ store.Store, key string, err error) {
	folder, key := location.Parse(s.settings.Rejects).Split()
	if folder.OnS3() {
		if request.Client, err = s.connection.open(ctx); err != nil {
			return nil, "", err
		}
	}
	request.Location = folder.String()
	place, err := site.Open(request)
	if err != nil {
		return nil, "", err
	}
	return place.Objects, key, nil
}

// holdsOnlyRejects reports whether the rejects file is as a load leaves it, and so no input that happens to have its name.
func (s *Session) holdsOnlyRejects(ctx context.Context) bool {
	request, err := s.request(ctx)
	if err != nil {
		return false
	}
	objects, key, err := s.rejectsFolder(ctx, request)
	if err != nil {
		return false
	}
	contents, err := objects.Read(ctx, key)
	if err != nil {
		return errors.Is(err, store.ErrNotFound)
	}
	defer contents.Close()
	var first rejectLine
	err = json.NewDecoder(contents).Decode(&first)
	return errors.Is(err, io.EOF) || err == nil && first.Input != "" && first.Reason != "" && first.Remedy != ""
}

// publishRejects makes the bad records the durable contents of the rejects file. What an earlier
// load left there moves to a name of its own first, which the returned warning gives.
func (s *Session) publishRejects(ctx context.Context, request target.Request, bad *rejects) (warnings []string, _ error) {
	objects, key, err := s.rejectsFolder(ctx, request)
	if err != nil {
		return nil, err
	}
	// The writes are conditional, so that of two loads at once neither replaces records that it has not moved.
	const mostTries = 50
	for range mostTries {
		var moved string
		moved, err = replaceRejects(ctx, objects, key, bad)
		if moved != "" {
			warnings = append(warnings, fmt.Sprintf("--rejects: the records that were there already are now in %s", objects.URL(moved)))
		}
		if !errors.Is(err, store.ErrPrecondition) {
			break
		}
	}
	return warnings, err
}

func replaceRejects(ctx context.Context, objects store.Store, key string, bad *rejects) (moved string, _ error) {
	earlier, err := objects.Stat(ctx, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return "", err
	}
	if earlier.Size > 0 {
		moved = key + "." + time.Now().UTC().Format(stampLayout)
		contents, err := objects.Read(ctx, key)
		if err != nil {
			return "", err
		}
		defer contents.Close()
		if err := writeObjectIf(ctx, objects, moved, contents, site.Replacing("")); err != nil {
			return "", err
		}
	}
	lines, err := bad.lines()
	if err == nil {
		err = writeObjectIf(ctx, objects, key, lines, site.Replacing(earlier.Version))
	}
	return moved, err
}

func writeObjectIf(ctx context.Context, objects store.Store, key string, contents io.Reader, condition store.Condition) error {
	w, err := objects.Stage(ctx, key, nil)
	if err != nil {
		return err
	}
	if _, err := io.Copy(w, contents); err != nil {
		return errors.Join(err, w.Discard())
	}
	staged, err := w.Finish()
	if err == nil {
		err = objects.Sync(ctx)
	}
	if err != nil {
		return err
	}
	if err := objects.Complete(ctx, staged, condition); err != nil {
		// A lost reply looks like a lost race.
		if ours, _ := objects.Owns(ctx, staged); !ours {
			return errors.Join(err, objects.Abort(context.WithoutCancel(ctx), staged.Upload))
		}
	}
	return objects.Sync(ctx)
}
