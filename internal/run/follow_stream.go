package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/athenaload/athenaload/internal/read/pieces"
	"github.com/athenaload/athenaload/internal/shape"
)

// followStream commits a stream in pieces of whole records.
func (f *follower) followStream(ctx context.Context, in Input) (Report, error) {
	stream, report := io.Reader(&unopened{path: in.Name}), NewReport(f.session.settings, f.session.process)
	if in.Open != nil {
		var release func()
		stream, release = in.Open()
		defer release()
	}
	// The table may be out of reach by the time that records must be kept, so what it drops is learned first.
	var shaping *shape.Plan
	_, err := f.commit(ctx, func(ctx context.Context) (_ Report, err error) {
		shaping, err = f.session.currentShaping(ctx)
		return Report{Status: UpToDate}, err // It is tried again like a load, but is none to report.
	})
	if errors.Is(err, errStopped) {
		return report, nil // Nothing has been read.
	} else if err != nil {
		return report, err
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	cutter := pieces.Start(reading, in.Name, stream, f.interval, f.session.inputOptions(ctx))
	// A piece holds one record a line, in UTF-8.
	f.session.settings.Records, f.session.settings.Encoding = "", ""
	run, number := strings.ToLower(rand.Text()[:10]), 0
	for piece := range cutter.Pieces {
		// The id keeps a piece from landing twice if a commit's outcome is unknown.
		number++
		f.session.settings.LoadID = fmt.Sprintf("follow-%s-%d", run, number)
		report, err = f.commit(ctx, func(ctx context.Context) (Report, error) {
			open := func() (io.Reader, func()) { return piece.Reader(), func() {} }
			return f.session.Load(ctx, []Input{{Name: in.Name, Open: open, LinesBefore: piece.LinesBefore, Framed: true}})
		})
		if err != nil {
			stop()
			return report, f.keepUncommitted(context.WithoutCancel(ctx), err, shaping, piece, cutter.Pieces)
		}
		_ = piece.Close() // Its records are in the table.
	}
	if cutter.CutOff {
		f.session.logger.WarnContext(ctx, in.Name+" was stopped in the middle of a record, which is left out")
	}
	report = NewReport(f.session.settings, f.session.process)
	if number == 0 && cutter.Err == nil {
		err = f.session.rememberShaping(context.WithoutCancel(ctx), &report)
		return report, err
	}
	return report, cutter.Err
}

// keepUncommitted saves what was read from the stream, which cannot give it again, and adds its place to the failure.
func (f *follower) keepUncommitted(ctx context.Context, failure error, shaping *shape.Plan, failed *pieces.Piece, later <-chan *pieces.Piece) error {
	shaping = f.session.latestShaping(ctx, shaping)
	// The failed commit may yet land, which only its id can tell.
	how := " with --load-id " + f.session.settings.LoadID
	for piece := failed; piece != nil; piece, how = <-later, "" {
		scrub := &scrubber{plan: shaping}
		path, err := f.savePiece(ctx, piece, scrub)
		if err != nil {
			failure = fmt.Errorf("%w\nthe records from line %d on could not be kept: %v", failure, piece.LinesBefore+1, err)
		} else {
			failure = fmt.Errorf("%w\nthe records from line %d on are kept%s", failure, piece.LinesBefore+1, scrub.advice(how, path))
		}
		_ = piece.Close()
	}
	return failure
}

func (f *follower) savePiece(ctx context.Context, piece *pieces.Piece, scrub *scrubber) (path string, _ error) {
	file, err := os.CreateTemp(f.session.process.TempDir, "athenaload-uncommitted-*.ndjson")
	if err != nil {
		return "", err
	}
	err = scrub.copy(ctx, file, piece.Reader())
	return file.Name(), errors.Join(err, file.Close())
}

// unopened is a FIFO that is opened by its first read, since that waits for a writer.
type unopened struct {
	path string
	file *os.File
}

func (u *unopened) Read(p []byte) (n int, err error) {
	if u.file == nil {
		if u.file, err = os.Open(u.path); err != nil {
			return 0, err
		}
	}
	n, err = u.file.Read(p)
	if err != nil {
		_ = u.file.Close() // It was only read.
	}
	return n, err
}
