package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// A sandbox's folder holds whatever it made, so these follow no link in it, and
// hold a descriptor for no more than this many levels.
const maxDepth = 256

func openFolder(parent int, name string) (*os.File, error) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return os.NewFile(uintptr(fd), name), nil
}

// diskUsage adds up the space that a tree takes, as far as it can be read.
func diskUsage(dir string) api.Size { return usageAt(unix.AT_FDCWD, dir, 0) }

func usageAt(parent int, name string, depth int) api.Size {
	var stat unix.Stat_t
	if unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return 0
	}
	size := api.Size(stat.Blocks) * 512
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		return size / api.Size(max(stat.Nlink, 1))
	}
	if dir, err := openFolder(parent, name); err == nil {
		defer dir.Close()
		names, _ := dir.Readdirnames(0)
		for i := 0; i < len(names) && depth < maxDepth; i++ {
			size += usageAt(int(dir.Fd()), names[i], depth+1)
		}
	}
	return size
}

// removeTree is os.RemoveAll for a tree of any depth: what lies too deep is
// moved to the top, and removed from there.
func removeTree(path string) error {
	top, err := openFolder(unix.AT_FDCWD, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer top.Close()
	r := remover{top: int(top.Fd()), prefix: newID()}
	err = r.empty(top, 0)
	for i := 0; i < r.moved && err == nil; i++ {
		err = r.remove(r.top, r.movedName(i), 0)
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}

type remover struct {
	top    int
	prefix string
	moved  int
}

func (r *remover) movedName(i int) string { return r.prefix + strconv.Itoa(i) }

func (r *remover) empty(dir *os.File, depth int) error {
	names, err := dir.Readdirnames(0)
	for i := 0; i < len(names) && err == nil; i++ {
		err = r.remove(int(dir.Fd()), names[i], depth)
	}
	return err
}

func (r *remover) remove(parent int, name string, depth int) error {
	err := unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	switch {
	case errors.Is(err, unix.ENOTDIR):
		err = unix.Unlinkat(parent, name, 0)
	case errors.Is(err, unix.ENOTEMPTY) && depth == maxDepth:
		err = unix.Renameat(parent, name, r.top, r.movedName(r.moved))
		r.moved++
	case errors.Is(err, unix.ENOTEMPTY):
		dir, openErr := openFolder(parent, name)
		if openErr != nil {
			return openErr
		}
		if err := errors.Join(r.empty(dir, depth+1), dir.Close()); err != nil {
			return err
		}
		err = unix.Unlinkat(parent, name, unix.AT_REMOVEDIR)
	}
	if err != nil && !errors.Is(err, unix.ENOENT) {
		return &fs.PathError{Op: "remove", Path: name, Err: err}
	}
	return nil
}
