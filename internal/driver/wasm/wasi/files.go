package wasi

import (
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"
)

// MaxFiles is how many descriptors a module can have.
const MaxFiles = 256

// The roles of the descriptors that a module starts with, which are their numbers plus one.
const (
	roleStdin = iota + 1
	roleStdout
	roleStderr
	roleRoot
)

// WASI's kinds of file. It has none for a pipe.
const (
	kindUnknown = 0
	kindDevice  = 2
	kindFolder  = 3
	kindFile    = 4
	kindLink    = 7
)

const (
	rightRead  = 1 << 1
	rightWrite = 1 << 6
	allRights  = 1<<30 - 1

	flagAppend   = 1 << 0
	flagNonblock = 1 << 2
	flagsSync    = 1<<1 | 1<<3 | 1<<4
)

func kindOf(mode uint32) byte {
	switch mode & unix.S_IFMT {
	case unix.S_IFCHR:
		return kindDevice
	case unix.S_IFDIR:
		return kindFolder
	case unix.S_IFREG:
		return kindFile
	case unix.S_IFLNK:
		return kindLink
	}
	return kindUnknown
}

// file is what a descriptor of a module stands for.
type file struct {
	place
	fd                 int // the host's, or -1 for a stream, /dev/null or a folder above the mounts
	role               int
	kind               byte
	flags              uint16
	readable, writable bool
}

// mode is the flags with which the host opens it.
func (f *file) mode() int {
	mode := unix.O_CLOEXEC | unix.O_NONBLOCK // or another program's lease would hold the open up
	if f.writable && f.readable {
		mode |= unix.O_RDWR
	} else if f.writable {
		mode |= unix.O_WRONLY
	}
	if f.flags&flagAppend != 0 {
		mode |= unix.O_APPEND
	}
	if f.flags&flagsSync != 0 {
		mode |= unix.O_SYNC
	}
	return mode
}

func (p *Process) file(fd uint32) (*file, error) {
	if p.files == nil {
		p.files = []*file{
			{fd: -1, role: roleStdin, readable: true}, {fd: -1, role: roleStdout, writable: true}, {fd: -1, role: roleStderr, writable: true},
			{fd: -1, role: roleRoot, readable: true, kind: kindFolder, place: place{path: "/"}},
		}
	}
	if fd >= uint32(len(p.files)) || p.files[fd] == nil {
		return nil, unix.EBADF
	}
	return p.files[fd], nil
}

// onFile makes a call of one whose first argument is a descriptor.
func onFile(do func(*Process, *file, args) error) func(*Process, args) error {
	return func(p *Process, a args) error {
		f, err := p.file(a.u32(0))
		if err == nil && f.mount != nil {
			err = p.identity.become(f.mount.owner)
		}
		if err != nil {
			return err
		}
		return do(p, f, a)
	}
}

func (p *Process) freeSlot() (int, error) {
	if p.Descriptors.Load() <= 0 {
		return 0, p.deny(unix.ENFILE, "another open file", "open-files", "the daemon's modules together have all that they may; try again later")
	}
	if slot := slices.Index(p.files, nil); slot >= 0 {
		return slot, nil
	}
	if len(p.files) == MaxFiles {
		return 0, p.deny(unix.EMFILE, "another open file", fmt.Sprintf("open-files=%d", MaxFiles), "close some first")
	}
	p.files = append(p.files, nil)
	return len(p.files) - 1, nil
}

func (p *Process) release(f *file) {
	if f != nil && f.fd >= 0 {
		_ = unix.Close(f.fd)
		p.Descriptors.Add(1)
	}
}

func (p *Process) close(f *file, a args) error {
	p.release(f)
	p.files[a.u32(0)] = nil
	return nil
}

func (p *Process) renumber(f *file, a args) error {
	replaced, err := p.file(a.u32(1))
	if err == nil && replaced != f {
		p.release(replaced)
		p.files[a.u32(0)], p.files[a.u32(1)] = nil, f
	}
	return err
}

func (p *Process) describeRoot(f *file, a args) error {
	if f.role != roleRoot {
		return unix.EBADF
	}
	p.put32(a.u32(1), 0)
	p.put32(a.u32(1)+4, len(f.path))
	return nil
}

func (p *Process) nameRoot(f *file, a args) error {
	if f.role != roleRoot {
		return unix.EBADF
	}
	copy(p.at(a.u32(1), a.u32(2)), f.path)
	return nil
}

func (p *Process) describe(f *file, a args) error {
	rights := uint64(allRights)
	if !f.readable {
		rights &^= rightRead
	}
	if !f.writable {
		rights &^= rightWrite
	}
	out := p.at(a.u32(1), 24)
	le.PutUint64(out, uint64(f.kind)|uint64(f.flags)<<16)
	le.PutUint64(out[8:], rights)
	le.PutUint64(out[16:], allRights)
	return nil
}

func (p *Process) setFlags(f *file, a args) (err error) {
	if f.flags = uint16(a[1]); f.fd >= 0 {
		_, err = unix.FcntlInt(uintptr(f.fd), unix.F_SETFL, f.mode())
	}
	return err
}

func (p *Process) statFile(f *file, a args) (err error) {
	stat := unix.Stat_t{Nlink: 1}
	switch {
	case f.fd >= 0:
		err = unix.Fstat(f.fd, &stat)
	case f.kind == kindFolder:
		stat.Mode = unix.S_IFDIR
	case f.kind == kindDevice:
		stat.Mode = unix.S_IFCHR
	}
	p.putStat(a.u32(1), &stat)
	return err
}

func (p *Process) putStat(address uint32, stat *unix.Stat_t) {
	out := p.at(address, 64)
	for i, field := range [...]int64{
		int64(stat.Dev), int64(stat.Ino), int64(kindOf(stat.Mode)), int64(stat.Nlink), stat.Size, stat.Atim.Nano(), stat.Mtim.Nano(), stat.Ctim.Nano(),
	} {
		le.PutUint64(out[8*i:], uint64(field))
	}
}

func (p *Process) touchFile(f *file, a args) error {
	if f.fd < 0 {
		return unix.EBADF
	}
	if err := p.mayWrite(f.place); err != nil {
		return err
	}
	return setTimes(f.fd, a[1:])
}

// setTimes takes the times of access and of change, and then two bits for each.
func setTimes(fd int, a args) error {
	const given, now = 1, 2
	times := make([]unix.Timespec, 2)
	for i := range times {
		switch a[2] >> (2 * i) & (given | now) {
		case 0:
			times[i].Nsec = unix.UTIME_OMIT
		case given:
			times[i] = unix.NsecToTimespec(int64(a[i]))
		case now:
			times[i].Nsec = unix.UTIME_NOW
		default:
			return unix.EINVAL
		}
	}
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

func (p *Process) seek(f *file, a args) error {
	if f.fd < 0 {
		return unix.ESPIPE
	}
	if a.u32(2) > io.SeekEnd {
		return unix.EINVAL
	}
	offset, err := unix.Seek(f.fd, int64(a[1]), int(a.u32(2)))
	if err == nil {
		p.put64(a.u32(3), offset)
	}
	return err
}

func (p *Process) tell(f *file, a args) error { return p.seek(f, args{a[0], 0, io.SeekCurrent, a[1]}) }
