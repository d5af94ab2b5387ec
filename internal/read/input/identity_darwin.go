package input

import (
	"fmt"
	"io/fs"
	"syscall"
)

// identityOf returns a file's inode and the time that it last changed, which no program can set.
func identityOf(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	return fmt.Sprintf("%x.%x", stat.Ino, stat.Ctimespec.Nano())
}
