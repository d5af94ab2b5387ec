//go:build unix

package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// tryLock locks the folder itself, so that there is no lock file to leave behind.
func tryLock(folder string) (unlock func(), err error) {
	fd, err := unix.Open(folder, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, lockError(folder, err)
	}
	unlock = func() { _ = unix.Close(fd) }
	var locked, current unix.Stat_t
	err = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
	if err == nil {
		err = errors.Join(unix.Fstat(fd, &locked), unix.Stat(folder, &current))
	}
	if err == nil && locked.Ino != current.Ino {
		err = unix.EWOULDBLOCK // pruned and made again since it was opened
	}
	if err != nil {
		unlock()
		return nil, lockError(folder, err)
	}
	return unlock, nil
}

func lockError(folder string, err error) error {
	if errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, unix.EINTR) {
		return errLocked
	}
	return &fs.PathError{Op: "lock", Path: folder, Err: err}
}

func inode(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// rename is os.Rename without its look at the target, which costs as much again.
func rename(from, to string) error {
	for {
		switch err := syscall.Rename(from, to); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
		}
	}
}
