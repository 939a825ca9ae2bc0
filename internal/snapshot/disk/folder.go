package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/store"
)

// maxDepth bounds the descriptors that a walk holds. Paths may be of any length.
const maxDepth = 1024

// maxEntries bounds a tree, a few of whose objects could otherwise unfold without end.
var maxEntries = store.MaxEntries

// A folder is an open one, which knows the way that led to it.
type folder struct {
	fd     int
	parent *folder
	name   string
	depth  int
}

// openTop opens a path that the daemon chose.
func openTop(path string) (*folder, error) {
	fd, err := openQuietly(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return &folder{fd: fd}, nil
}

// openQuietly opens for reading, and where it may, leaves the time of access alone.
func openQuietly(dir int, name string, flags int) (int, error) {
	flags |= unix.O_RDONLY | unix.O_CLOEXEC
	fd, err := unix.Openat(dir, name, flags|unix.O_NOATIME, 0)
	if errors.Is(err, unix.EPERM) {
		return unix.Openat(dir, name, flags, 0)
	}
	return fd, err
}

// enter calls use with a folder in f.
func (f *folder) enter(name string, use func(*folder) error) error {
	if f.depth >= maxDepth {
		return api.Errorf(api.TooLarge, "it is more than %d folders deep", maxDepth).WithHint("remove it, or move it up")
	}
	fd, err := openQuietly(f.fd, name, unix.O_DIRECTORY|unix.O_NOFOLLOW)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(&folder{fd: fd, parent: f, name: name, depth: f.depth + 1})
}

// descend calls use with the folder at the end of a path.
func (f *folder) descend(path []string, use func(*folder) error) error {
	if len(path) == 0 {
		return use(f)
	}
	return f.enter(path[0], func(next *folder) error { return next.descend(path[1:], use) })
}

func (f *folder) close() { _ = unix.Close(f.fd) }

func (f *folder) stat(name string) (stat unix.Stat_t, err error) {
	err = unix.Fstatat(f.fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return stat, err
}

var listBuffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// list returns the names in f, sorted.
func (f *folder) list() (names []string, err error) {
	buffer := listBuffers.Get().(*[32 << 10]byte)
	defer listBuffers.Put(buffer)
	if _, err := unix.Seek(f.fd, 0, unix.SEEK_SET); err != nil {
		return nil, err
	}
	for len(names) <= maxEntries {
		size, err := unix.Getdents(f.fd, buffer[:])
		if err != nil || size == 0 {
			slices.Sort(names)
			return names, err
		}
		_, _, names = unix.ParseDirent(buffer[:size], -1, names)
	}
	return nil, errTooMany()
}

// remove takes away whatever has a name, if anything.
func (f *folder) remove(name string) error {
	err := unix.Unlinkat(f.fd, name, 0)
	if errors.Is(err, unix.EISDIR) {
		// Only what was captured or built is removed, so the depth is bounded already.
		if err = (&folder{fd: f.fd}).enter(name, (*folder).empty); err == nil {
			err = unix.Unlinkat(f.fd, name, unix.AT_REMOVEDIR)
		}
	}
	return ignore(err, unix.ENOENT)
}

func (f *folder) empty() error {
	names, err := f.list()
	for i := 0; i < len(names) && err == nil; i++ {
		err = f.remove(names[i])
	}
	return err
}

// path returns the way from the top to a name in f.
func (f *folder) path(name string) string {
	names := []string{name}
	for ; f.parent != nil; f = f.parent {
		names = append(names, f.name)
	}
	slices.Reverse(names)
	return strings.Join(names, "/")
}

// entryError is a failure that names its entry.
type entryError struct {
	path string
	err  error
}

func (e *entryError) Error() string { return fmt.Sprintf("%.200q: %v", e.path, e.err) }
func (e *entryError) Unwrap() error { return e.err }

// blame names the entry that an error is about, unless one beneath it is named.
func (f *folder) blame(name string, err error) error {
	if err == nil {
		return nil
	}
	if _, named := errors.AsType[*entryError](err); named {
		return err
	}
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		err = errFull()
	}
	return &entryError{f.path(name), err}
}

func errFull() error {
	return api.Errorf(api.NoSpace, "the disk has no room for the snapshot's files").WithHint("free some space, and try again")
}

func errTooMany() error {
	return api.Errorf(api.TooLarge, "a snapshot holds at most %d entries", maxEntries)
}

// ignore returns err unless it is the harmless one.
func ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
