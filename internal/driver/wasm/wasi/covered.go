package wasi

import (
	"path"

	"golang.org/x/sys/unix"
)

// fileID tells a file from all others, and by its birth from a later one with its number.
type fileID struct {
	major, minor uint32
	inode        uint64
	birth        unix.StatxTimestamp
}

func identify(fd int) (id fileID, err error) {
	var stat unix.Statx_t
	err = unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO|unix.STATX_BTIME, &stat)
	if id = (fileID{major: stat.Dev_major, minor: stat.Dev_minor, inode: stat.Ino}); stat.Mask&unix.STATX_BTIME != 0 {
		id.birth = stat.Btime
	}
	return id, err
}

// Cover comes after the last mount. It notes which files are hidden or lie under
// another mount, since a name does not settle that: the host may move a folder,
// and some disks take any letter case.
func (v *View) Cover() {
	note := func(name string) {
		at := place{name, v.place(path.Dir(name)).mount}
		if at.mount == nil {
			return
		}
		fd, err := at.open()
		if err != nil { // then only its name counts
			return
		}
		defer unix.Close(fd)
		if id, err := identify(fd); err == nil {
			at.mount.covered[id] = name
		}
	}
	for _, m := range v.mounts {
		note(m.Target)
	}
	for _, name := range v.Hidden {
		note(name)
	}
}

// checkCovered refuses a place that is hidden, or another way to what a mount covers.
func (p *Process) checkCovered(at place, quietly bool) error {
	name := at.path
	if len(at.mount.covered) > 0 && !p.View.hides(name) {
		_ = p.pinned(at, func(fd int) error { // if it cannot be reached, its use fails too
			if id, err := identify(fd); err == nil && at.mount.covered[id] != "" {
				name = at.mount.covered[id]
			}
			return nil
		})
	}
	switch {
	case p.View.hides(name):
		return p.denyHidden(at.path, quietly)
	case name != at.path:
		return p.deny(unix.EACCES, at.path, "mounts-only", "another mount covers it; use "+name)
	}
	return nil
}
