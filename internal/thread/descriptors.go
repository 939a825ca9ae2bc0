package thread

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// runtimeFDs is room for those that Go's runtime opens at its start, and may
// use on any thread.
const runtimeFDs = 32

// KeepOnly gives a throwaway thread a small descriptor table of its own, and
// renumbers fds to their copies in it. A fork copies its thread's table and an
// exec closes it again, which takes half a millisecond for each thousand.
func KeepOnly(fds []uintptr) error {
	if err := unix.CloseRange(runtimeFDs, math.MaxUint32, unix.CLOSE_RANGE_UNSHARE); err != nil {
		return os.NewSyscallError("close_range", err)
	}
	process, err := unix.PidfdOpen(os.Getpid(), 0)
	for i := 0; i < len(fds) && err == nil; i++ {
		var copied int
		copied, err = unix.PidfdGetfd(process, int(fds[i]), 0)
		fds[i] = uintptr(copied)
	}
	return os.NewSyscallError("copy a descriptor", err)
}
