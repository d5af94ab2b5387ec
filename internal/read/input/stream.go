package input

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/athenaload/athenaload/internal/store/tempfile"
)

// stream is a source that delivers its bytes once. Its spool holds the first `spooled` of them.
type stream struct {
	ctx     context.Context
	source  Source
	tempDir string

	live   waitingReader
	opened *os.File // if the source is a path
	ended  bool
	failed error // bytes may be missing, so no later pass can go on

	spool     *tempfile.File
	spooling  bool
	unspooled bool // bytes were read that the spool lacks
	spooled   int64
	at        int64
}

func (s *stream) Read(p []byte) (int, error) {
	if s.at < s.spooled {
		n, err := s.spool.ReadAt(p[:min(int64(len(p)), s.spooled-s.at)], s.at)
		s.at += int64(n)
		if err != nil {
			return n, fmt.Errorf("replay its temporary copy: %w", err)
		}
		return n, nil
	}
	n, err := s.readLive(p)
	if n > 0 && s.spooling {
		if s.failed = errors.Join(s.failed, s.keep(p[:n])); s.failed != nil {
			return 0, s.failed
		}
	} else if n > 0 {
		s.unspooled = true
	}
	s.at += int64(n)
	return n, err
}

func (s *stream) readLive(p []byte) (int, error) {
	if s.failed != nil {
		return 0, s.failed
	}
	if s.ended {
		return 0, io.EOF
	}
	if s.live == nil {
		from := s.source.reader
		if from == nil {
			if s.opened, s.failed = openPipe(s.ctx, s.source.Path); s.failed != nil {
				return 0, s.failed
			}
			from = s.opened
		}
		s.live = interruptible(s.ctx, from)
	}
	n, err := s.live.Read(p)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a broken connection
		s.ended = true
	} else {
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
	if _, err := s.spool.Write(data); err != nil {
		return fmt.Errorf("%w%s", tempfile.Explain(err), otherRemedy)
	}
	s.spooled += int64(len(data))
	return nil
}

func (s *stream) drain() error {
	if s.isDevice() {
		return nil
	}
	buffer := make([]byte, 256<<10)
	for {
		n, err := s.readLive(buffer)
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

// detachedReader reads in a goroutine, which it abandons on cancellation: nothing
// can interrupt an arbitrary Read. The goroutine ends when that Read does, and has
// its own buffer so that it cannot write into a chunk that is in use again.
type detachedReader struct {
	ctx    context.Context
	from   io.Reader
	buffer []byte

	running chan readOutcome // set while a Read of from is under way
	arrived *readOutcome     // not yet passed on
}

type readOutcome struct {
	data []byte
	err  error
}

func (d *detachedReader) Read(p []byte) (int, error) {
	d.await(nil)
	if err := d.ctx.Err(); err != nil {
		return 0, err
	}
	outcome := d.arrived
	n := copy(p, outcome.data)
	outcome.data = outcome.data[n:]
	if len(outcome.data) > 0 {
		return n, nil
	}
	d.arrived = nil
	return n, outcome.err
}

func (d *detachedReader) readyBy(deadline time.Time) bool {
	return d.await(time.After(time.Until(deadline)))
}

func (d *detachedReader) await(timeout <-chan time.Time) bool {
	if d.arrived != nil || d.ctx.Err() != nil {
		return true
	}
	if d.buffer == nil {
		d.buffer = make([]byte, 256<<10)
	}
	if d.running == nil {
		done := make(chan readOutcome, 1)
		d.running = done
		go func() {
			n, err := d.from.Read(d.buffer)
			done <- readOutcome{d.buffer[:n], err}
		}()
	}
	select {
	case outcome := <-d.running:
		d.running, d.arrived = nil, &outcome
	case <-d.ctx.Done():
	case <-timeout:
		return false
	}
	return true
}
