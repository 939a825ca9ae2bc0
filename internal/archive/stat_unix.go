//go:build unix

package archive

import (
	"io/fs"
	"syscall"
)

// inodeOf identifies a file, and reports whether it has other names.
func inodeOf(info fs.FileInfo) (id inode, shared bool) {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{device: uint64(stat.Dev), number: stat.Ino}, stat.Nlink > 1 //nolint:unconvert // narrower on macOS
}

func modeOf(info fs.FileInfo) int64 { return int64(info.Sys().(*syscall.Stat_t).Mode & 0o7777) }
