package wasi

import (
	"cmp"
	"errors"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// The flags of path_open.
const (
	openCreate = 1 << iota
	openFolder
	openExclusive
	openTruncate
)

func (p *Process) open(a args) error {
	options, how := a.u32(4), a.u32(1)&followLast
	if options&openExclusive != 0 {
		how = 0
	}
	at, err := p.locate(a.u32(0), a.u32(2), a.u32(3), how)
	if err != nil {
		return err
	}
	f := &file{place: at, fd: -1, kind: kindFolder, flags: uint16(a[7]), writable: a[5]&rightWrite != 0 && options&openFolder == 0}
	f.readable = a[5]&rightRead != 0 || !f.writable
	slot, err := p.freeSlot()
	if err != nil {
		return err
	}
	err = p.pinned(at, func(fd int) error { return p.reopen(f, fd, options) })
	switch {
	case !errors.Is(err, unix.ENOENT):
	case at.path == nullDevice:
		f.kind, err = kindDevice, nil
	case p.View.leadsToMount(at.path):
		if err = nil; f.writable {
			err = unix.EISDIR
		}
	case options&(openCreate|openFolder) == openCreate:
		err = p.create(f)
	}
	if err != nil {
		return err
	}
	if p.files[slot] = f; f.fd >= 0 {
		p.Descriptors.Add(-1)
	}
	p.put32(a.u32(8), slot)
	return nil
}

func (p *Process) create(f *file) error {
	return p.change(f.place, func(folder int, name string) (err error) {
		if err = p.mayGrow(folder, 0); err == nil {
			f.kind = kindFile
			f.fd, err = unix.Openat(folder, name, f.mode()|unix.O_CREAT|unix.O_EXCL, 0o666)
		}
		return err
	})
}

// reopen looks at a file before it opens it, since opening a device may be enough to do harm.
func (p *Process) reopen(f *file, pin int, options uint32) (err error) {
	var stat unix.Stat_t
	var fs unix.Statfs_t
	if err := cmp.Or(unix.Fstat(pin, &stat), unix.Fstatfs(pin, &fs)); err != nil {
		return err
	}
	mode := f.mode()
	if options&openTruncate != 0 {
		mode |= unix.O_TRUNC
	}
	switch f.kind = kindOf(stat.Mode); {
	case options&(openCreate|openExclusive) == openCreate|openExclusive:
		return unix.EEXIST
	case f.kind == kindLink:
		return unix.ELOOP
	case (f.kind != kindFile && f.kind != kindFolder) || fs.Type == unix.PROC_SUPER_MAGIC: // which would show the daemon's memory
		return p.denySpecial(f.path)
	case f.kind == kindFile && options&openFolder != 0:
		return unix.ENOTDIR
	case f.kind == kindFile && (f.writable || options&openTruncate != 0):
		if err := p.mayWrite(f.place); err != nil {
			return err
		}
	}
	f.fd, err = unix.Open(pathOf(pin), mode, 0)
	return err
}

func pathOf(pin int) string { return "/proc/self/fd/" + strconv.Itoa(pin) }

func (p *Process) stat(a args) error {
	at, err := p.locate(a.u32(0), a.u32(2), a.u32(3), a.u32(1)&followLast|probing)
	if err != nil {
		return err
	}
	stat := unix.Stat_t{Mode: unix.S_IFDIR, Nlink: 1}
	err = p.pinned(at, func(fd int) error { return unix.Fstat(fd, &stat) })
	if at.path == nullDevice {
		stat.Mode = unix.S_IFCHR
	} else if err != nil && (!errors.Is(err, unix.ENOENT) || !p.View.leadsToMount(at.path)) {
		return err
	}
	p.putStat(a.u32(4), &stat)
	return nil
}

func (p *Process) touch(a args) error {
	at, err := p.locate(a.u32(0), a.u32(2), a.u32(3), a.u32(1)&followLast)
	if err != nil {
		return err
	}
	if err := p.mayWrite(at); err != nil {
		return err
	}
	return p.pinned(at, func(fd int) error { return setTimes(fd, a[4:]) })
}

func (p *Process) readLink(a args) error {
	at, err := p.locate(a.u32(0), a.u32(1), a.u32(2), probing)
	if err != nil {
		return err
	}
	if p.View.leadsToMount(at.path) {
		return unix.EINVAL
	}
	target, err := p.linkAt(at, false)
	if target == "" {
		return cmp.Or[error](err, unix.EINVAL)
	}
	p.put32(a.u32(5), copy(p.at(a.u32(3), a.u32(4)), target))
	return nil
}

// add is [Process.change] for a name that must be new.
func (p *Process) add(at place, makeIt func(folder int, name string) error) error {
	if p.View.leadsToMount(at.path) || p.pinned(at, func(int) error { return nil }) == nil {
		return unix.EEXIST // also in a read-only mount, as "mkdir -p" expects
	}
	return p.change(at, func(folder int, name string) error {
		if err := p.mayGrow(folder, 0); err != nil {
			return err
		}
		return makeIt(folder, name)
	})
}

func (p *Process) makeFolder(a args) error {
	at, err := p.locate(a.u32(0), a.u32(1), a.u32(2), 0)
	if err != nil {
		return err
	}
	return p.add(at, func(folder int, name string) error { return unix.Mkdirat(folder, name, 0o777) })
}

func (p *Process) remove(a args, flags int) error {
	at, err := p.locate(a.u32(0), a.u32(1), a.u32(2), 0)
	if err != nil {
		return err
	}
	if last := path.Base(string(p.at(a.u32(1), a.u32(2)))); last == "." || last == ".." {
		return unix.EINVAL
	}
	return p.change(at, func(folder int, name string) error { return unix.Unlinkat(folder, name, flags) })
}

// pair locates the two ends of a rename or a hard link.
func (p *Process) pair(source args, how uint32, target args) (from, to place, err error) {
	if from, err = p.locate(source.u32(0), source.u32(1), source.u32(2), how); err != nil {
		return from, to, err
	}
	// Across mounts, a file of a read-only one would become writable.
	if to, err = p.locate(target.u32(0), target.u32(1), target.u32(2), 0); err == nil && from.mount != to.mount {
		err = unix.EXDEV
	}
	return from, to, err
}

func (p *Process) rename(a args) error {
	from, to, err := p.pair(a, 0, a[3:])
	if err != nil {
		return err
	}
	if p.View.holdsHidden(from.path) { // which would no longer be
		return p.denyHidden(from.path, false)
	}
	moves := func(f *file) bool { return f != nil && f.mount == from.mount && policy.Within(f.path, from.path) }
	// Or the paths that are kept of open files could grow without end.
	if slices.ContainsFunc(p.files, func(f *file) bool { return moves(f) && len(f.path)+len(to.path)-len(from.path) > api.MaxPath }) {
		return unix.ENAMETOOLONG
	}
	err = p.change(from, func(oldFolder int, oldName string) error {
		return p.change(to, func(folder int, name string) error { return unix.Renameat(oldFolder, oldName, folder, name) })
	})
	for _, f := range p.files {
		if err == nil && moves(f) {
			f.path = to.path + f.path[len(from.path):]
		}
	}
	return err
}

func (p *Process) link(a args) error {
	from, to, err := p.pair(args{a[0], a[2], a[3]}, a.u32(1)&followLast, a[4:])
	if err != nil {
		return err
	}
	if err := p.mayWrite(from); err != nil {
		return err
	}
	return p.pinned(from, func(pin int) error { // by name, another module could swap it after the check
		var stat unix.Stat_t
		if err := unix.Fstat(pin, &stat); err != nil {
			return err
		}
		if kindOf(stat.Mode) != kindFile || stat.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 {
			return p.deny(unix.EPERM, from.path, "plain-files-only", "a hard link can be only to a plain file with no setuid or setgid bit; copy it")
		}
		return p.add(to, func(folder int, name string) error {
			return unix.Linkat(unix.AT_FDCWD, pathOf(pin), folder, name, unix.AT_SYMLINK_FOLLOW)
		})
	})
}

// symlink makes none that leads out as it stands. No module could follow it
// there, but a program of the host might.
func (p *Process) symlink(a args) error {
	target, err := p.path(a.u32(0), a.u32(1))
	if err != nil {
		return err
	}
	at, err := p.locate(a.u32(2), a.u32(3), a.u32(4), 0)
	if err != nil {
		return err
	}
	return p.add(at, func(folder int, name string) error {
		if within := path.Join(".", path.Dir(at.path)[len(at.mount.Target):], target); path.IsAbs(target) || strings.HasPrefix(within+"/", "../") {
			return p.deny(unix.EPERM, at.path, "link-out-of-mount", "give the link a relative target within its mount")
		}
		return unix.Symlinkat(target, folder, name)
	})
}
