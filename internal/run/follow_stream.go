package run

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/athenaload/athenaload/internal/read/batches"
)

// followStream commits a stream in batches of whole records.
func (f *follower) followStream(ctx context.Context, in Input) (Report, error) {
	stream, report := io.Reader(&unopened{path: in.Name}), NewReport(f.session.settings, f.session.process)
	if in.Open != nil {
		var release func()
		stream, release = in.Open()
		defer release()
	}
	reading, stop := context.WithCancel(ctx)
	defer stop()
	cutter := batches.Start(reading, in.Name, stream, f.interval, f.session.inputOptions(ctx))
	// A batch holds one record a line, in UTF-8.
	f.session.settings.Records, f.session.settings.Encoding = "", ""
	run, number := strings.ToLower(rand.Text()[:10]), 0
	for batch := range cutter.Batches {
		// The id keeps a batch from landing twice if a commit's outcome is unknown.
		number++
		f.session.settings.LoadID = fmt.Sprintf("follow-%s-%d", run, number)
		var err error
		report, err = f.commit(ctx, func(ctx context.Context) (Report, error) {
			open := func() (io.Reader, func()) { return batch.Reader(), func() {} }
			return f.session.Load(ctx, []Input{{Name: in.Name, Open: open, LinesBefore: batch.LinesBefore}})
		})
		if err != nil {
			stop()
			return report, f.keepUncommitted(err, batch, cutter.Batches)
		}
		_ = batch.Close() // Its records are in the table.
	}
	if cutter.CutOff {
		f.session.logger.WarnContext(ctx, in.Name+" was stopped in the middle of a record, which is left out")
	}
	return NewReport(f.session.settings, f.session.process), cutter.Err
}

// keepUncommitted saves what was read from the stream, which cannot give it again, and adds its place to the failure.
func (f *follower) keepUncommitted(failure error, first *batches.Batch, rest <-chan *batches.Batch) error {
	file, err := os.CreateTemp(f.session.process.TempDir, "athenaload-uncommitted-*.ndjson")
	for batch := first; batch != nil; batch = <-rest {
		if err == nil {
			_, err = io.Copy(file, batch.Reader())
		}
		_ = batch.Close()
	}
	if file != nil {
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("%w\nthe records read since the last commit could not be kept: %v", failure, err)
	}
	return fmt.Errorf("%w\nthe records read since the last commit, from line %d on, are in %s", failure, first.LinesBefore+1, file.Name())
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
