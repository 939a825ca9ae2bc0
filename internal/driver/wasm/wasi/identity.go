package wasi

import (
	"errors"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/capability"
)

type owner struct{ uid, gid int }

// identity is whom a module's thread is to the kernel. From its first use of a
// mount, that is the mount's owner with no capability, even in a daemon that is
// root. So the kernel checks access, gives new files to that owner, and takes the
// setuid bit from a file that is written.
type identity struct {
	locked  bool
	current *owner
	groups  []int // the daemon's
}

func (id *identity) become(next owner) error {
	if id.current != nil && *id.current == next {
		return nil
	}
	if !id.locked {
		groups, err := unix.Getgroups()
		if err != nil {
			return err
		}
		runtime.LockOSThread()
		id.locked, id.groups = true, groups
	}
	id.current = nil
	if err := errors.Join(id.assume(next), capability.Use(0)); err != nil {
		return unix.EPERM
	}
	id.current = &next
	return nil
}

// assume leaves the thread its capabilities, but for those that the kernel takes.
func (id *identity) assume(next owner) error {
	if err := capability.Use(capability.All); err != nil {
		return err
	}
	var groups []uint32
	if next.uid == os.Geteuid() {
		for _, group := range id.groups {
			groups = append(groups, uint32(group))
		}
	}
	if now, _ := unix.Getgroups(); len(now) != len(groups) {
		// Package syscall would change those of every thread.
		if _, _, errno := unix.RawSyscall(unix.SYS_SETGROUPS, uintptr(len(groups)), uintptr(unsafe.Pointer(unsafe.SliceData(groups))), 0); errno != 0 {
			return errno
		}
	}
	// These two never say that they failed, but each returns what was set before.
	_, _ = unix.Setfsgid(next.gid), unix.Setfsuid(next.uid)
	gid, _ := unix.SetfsgidRetGid(-1)
	uid, _ := unix.SetfsuidRetUid(-1)
	if (owner{uid, gid}) != next {
		return unix.EPERM
	}
	return nil
}

func (id *identity) leave() {
	// A thread that is left locked ends with its goroutine.
	if id.locked && id.assume(owner{os.Geteuid(), os.Getegid()}) == nil {
		runtime.UnlockOSThread()
	}
	*id = identity{}
}
