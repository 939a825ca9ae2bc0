// Package capability limits Linux capabilities, which each thread has its own of.
// A set of them is a bit for each.
package capability

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// All is the set of every capability.
const All = ^uint64(0)

type (
	sets   [2]unix.CapUserData
	caller func(trap, a1, a2, a3 uintptr) (r1, r2 uintptr, errno syscall.Errno)
)

// Keep leaves every thread of this process with only set. It needs a build
// without cgo.
//
// An exec as root could win the others back, and ruling each out stops every
// thread for 70 µs. So that is done for the two that would give a guest more
// than its CAP_SYS_ADMIN does; the rest count only in the host's user namespace,
// or only within the sandbox. Commands lose them all, by [Bequeath].
func Keep(set uint64) error {
	const reachOutside = 1<<unix.CAP_NET_ADMIN | 1<<unix.CAP_SETFCAP
	if err := bound(syscall.AllThreadsSyscall, set|^uint64(reachOutside)); err != nil {
		return err
	}
	return change(syscall.AllThreadsSyscall, set, func(held *unix.CapUserData, set uint32) {
		held.Effective, held.Permitted, held.Inheritable = held.Effective&set, held.Permitted&set, held.Inheritable&set
	})
}

// Bequeath makes set the most that a program started from this thread can hold,
// and that only if it runs as root. The thread keeps its own.
func Bequeath(set uint64) error {
	if err := bound(syscall.RawSyscall, set); err != nil {
		return err
	}
	// Ambient capabilities go with the inheritable ones.
	return change(syscall.RawSyscall, set, func(held *unix.CapUserData, _ uint32) { held.Inheritable = 0 })
}

// Use makes set, as far as it is permitted, this thread's effective capabilities.
func Use(set uint64) error {
	return change(syscall.RawSyscall, set, func(held *unix.CapUserData, set uint32) { held.Effective = held.Permitted & set })
}

func bound(call caller, set uint64) error {
	for capability := range uintptr(64) {
		held, _, errno := syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_CAPBSET_READ, capability, 0)
		if errno == unix.EINVAL {
			break // past the last one that this kernel has
		}
		if held == 0 || set&(1<<capability) != 0 {
			continue
		}
		if _, _, errno := call(unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, capability, 0); errno != 0 {
			return os.NewSyscallError("drop a capability", errno)
		}
	}
	return nil
}

func change(call caller, set uint64, edit func(held *unix.CapUserData, set uint32)) error {
	// Pinned, since a call through a variable is one that the stack may move under.
	header, held := &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, new(sets)
	var pins runtime.Pinner
	defer pins.Unpin()
	pins.Pin(header)
	pins.Pin(held)
	if err := unix.Capget(header, &held[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	for i := range held {
		edit(&held[i], uint32(set>>(32*i)))
	}
	if _, _, errno := call(unix.SYS_CAPSET, uintptr(unsafe.Pointer(header)), uintptr(unsafe.Pointer(held)), 0); errno != 0 {
		return os.NewSyscallError("capset", errno)
	}
	return nil
}
