package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/athenaload/athenaload/internal/store/tempfile"
)

// stream is a source that delivers its bytes once. Its spool holds the first `spooled` of them.
type stream struct {
	source  Source
	tempDir string

	live   waitingReader
	opened *os.File // if the source is a path
	ended  atomic.Bool
	failed error // bytes may be missing, so no later pass can go on

	spool     *tempfile.File
	spooling  atomic.Bool
	unspooled bool // bytes were read that the spool lacks
	spooled   int64
	at        int64
}

func (s *stream) read(ctx context.Context, p []byte) (int, error) {
	if s.at < s.spooled {
		n, err := s.spool.ReadAt(p[:min(int64(len(p)), s.spooled-s.at)], s.at)
		s.at += int64(n)
		if err != nil {
			return n, fmt.Errorf("replay its temporary copy: %w", err)
		}
		return n, nil
	}
	n, err := s.readLive(ctx, p)
	if n > 0 && s.spooling.Load() {
		s.failed = errors.Join(s.failed, s.keep(p[:n]))
		if s.failed != nil {
			return 0, s.failed
		}
	} else if n > 0 {
		s.unspooled = true
	}
	s.at += int64(n)
	return n, err
}

func (s *stream) readyBy(ctx context.Context, deadline time.Time) bool {
	return s.at < s.spooled || s.ended.Load() || s.failed != nil || s.live == nil || s.live.readyBy(ctx, deadline)
}

func (s *stream) readLive(ctx context.Context, p []byte) (int, error) {
	if s.failed != nil {
		return 0, s.failed
	}
	if s.ended.Load() {
		return 0, io.EOF
	}
	if s.live == nil {
		from := s.source.reader
		if from == nil {
			s.opened, s.failed = openPipe(ctx, s.source.Path)
			if s.failed != nil {
				return 0, s.failed
			}
			from = s.opened
		}
		s.live = interruptible(from)
	}
	n, err := s.live.read(ctx, p)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		s.ended.Store(true)
	} else if !errors.Is(err, ctx.Err()) { // The end of a pass only interrupts the wait.
		s.failed = err
	}
	return n, err
}

func (s *stream) keep(data []byte) (err error) {
	const otherRemedy = ", or give --schema or --infer-rows, so that the stream need not be copied"
	if s.spool == nil {
		if s.spool, err = tempfile.Create(s.tempDir); err != nil {
			return fmt.Errorf("%w%s", err, otherRemedy)
		}
	}
	// Larger writes cost more on a virtual machine, where the large pages that cache them are often fresh.
	for part := range slices.Chunk(data, 64<<10) {
		if _, err := s.spool.Write(part); err != nil {
			return fmt.Errorf("%w%s", tempfile.Explain(err), otherRemedy)
		}
	}
	s.spooled += int64(len(data))
	return nil
}

func (s *stream) drain(ctx context.Context) error {
	if s.isDevice() {
		return nil
	}
	buffer := make([]byte, 256<<10)
	for {
		n, err := s.readLive(ctx, buffer)
		s.unspooled = s.unspooled || n > 0
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (s *stream) isDevice() bool {
	var info os.FileInfo
	if file, ok := s.source.reader.(*os.File); ok {
		info, _ = file.Stat()
	} else if s.source.reader == nil {
		info, _ = os.Stat(s.source.Path)
	}
	return info != nil && info.Mode()&os.ModeDevice != 0
}

func (s *stream) close() error {
	var errs []error
	if s.opened != nil {
		errs = append(errs, s.opened.Close())
	}
	if s.spool != nil {
		errs = append(errs, s.spool.Close())
	}
	s.opened, s.spool = nil, nil
	return errors.Join(errs...)
}

// openPipe opens a path that may be a FIFO, whose opening waits for a writer.
func openPipe(ctx context.Context, path string) (*os.File, error) {
	type outcome struct {
		file *os.File
		err  error
	}
	opened := make(chan outcome)
	go func() {
		file, err := os.Open(path)
		select {
		case opened <- outcome{file, err}:
		case <-ctx.Done():
			_ = file.Close()
		}
	}()
	select {
	case result := <-opened:
		return result.file, result.err
	case <-ctx.Done():
		// Standing in for the writer ends the wait.
		if writer, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); err == nil {
			_ = writer.Close()
		}
		return nil, ctx.Err()
	}
}
