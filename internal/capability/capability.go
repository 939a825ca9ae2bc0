// Package capability limits the Linux capabilities of the calling thread.
package capability

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// All is the set of every capability.
const All = ^uint64(0)

// Bound makes set the most that any program started from this thread can hold,
// setuid ones included. With ambient, the next program holds all of set even if
// it is not root's; without, only root's programs get any.
func Bound(set uint64, ambient bool) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var data [2]unix.CapUserData
	if err := unix.Capget(&header, &data[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	// Ambient capabilities last only while they are inheritable too.
	for i := range data {
		data[i].Inheritable &= uint32(set >> (32 * i))
		if !ambient {
			data[i].Inheritable = 0
		}
	}
	if err := unix.Capset(&header, &data[0]); err != nil {
		return os.NewSyscallError("capset", err)
	}
	for capability := range uintptr(64) {
		if set&(1<<capability) != 0 {
			continue
		}
		err := unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
		if errors.Is(err, unix.EINVAL) {
			break // past the last one that this kernel has
		}
		if err != nil {
			return os.NewSyscallError("drop a capability", err)
		}
	}
	return nil
}

// Use makes set, as far as it is permitted, this thread's effective capabilities.
func Use(set uint64) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var data [2]unix.CapUserData
	if err := unix.Capget(&header, &data[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	for i := range data {
		data[i].Effective = data[i].Permitted & uint32(set>>(32*i))
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &data[0]))
}
