package input

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	pipeSize   = 1 << 20 // the most that Linux grants by default
	pollMillis = 50
)

// interruptible returns a reader whose waits can be interrupted.
func interruptible(from io.Reader) waitingReader {
	if file, ok := from.(*os.File); ok {
		if raw, err := file.SyscallConn(); err == nil {
			// A larger pipe means fewer switches to the writer. It is only an
			// optimisation, and fails for files that are not pipes.
			_ = raw.Control(func(fd uintptr) { _, _ = unix.FcntlInt(fd, unix.F_SETPIPE_SZ, pipeSize) })
			return &polledFile{file, raw}
		}
	}
	return newDetachedReader(from)
}

// polledFile reads only when that cannot block, so it needs neither a goroutine nor a copy.
type polledFile struct {
	file *os.File
	raw  syscall.RawConn
}

func (f *polledFile) read(ctx context.Context, p []byte) (int, error) {
	for ctx.Err() == nil {
		if ready, err := f.poll(); err != nil {
			return 0, err
		} else if ready {
			return f.file.Read(p)
		}
	}
	return 0, ctx.Err()
}

func (f *polledFile) readyBy(ctx context.Context, deadline time.Time) bool {
	for time.Now().Before(deadline) {
		if ready, err := f.poll(); ready || err != nil || ctx.Err() != nil {
			return true
		}
	}
	return false
}

func (f *polledFile) poll() (bool, error) {
	var ready int
	var pollErr error
	err := f.raw.Control(func(fd uintptr) {
		ready, pollErr = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, pollMillis)
	})
	if err = errors.Join(err, pollErr); errors.Is(err, unix.EINTR) {
		return false, nil
	}
	return ready > 0, err
}
