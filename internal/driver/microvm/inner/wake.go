package inner

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
)

// refresh sets the clock, and makes random numbers differ from any other copy's.
func refresh(waking *link.Waking) error {
	if err := unix.Settimeofday(new(unix.NsecToTimeval(waking.Now.UnixNano()))); err != nil {
		return os.NewSyscallError("settimeofday", err)
	}
	random, err := unix.Open("/dev/random", unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("open /dev/random", err)
	}
	defer unix.Close(random)
	size := uint32(len(waking.Entropy))
	pool := append(binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(nil, 8*size), size), waking.Entropy...)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(random), unix.RNDADDENTROPY, uintptr(unsafe.Pointer(&pool[0]))); errno != 0 {
		return os.NewSyscallError("add entropy", errno)
	}
	return os.NewSyscallError("reseed", unix.IoctlSetInt(random, unix.RNDRESEEDCRNG, 0))
}

// cutConnections ends those to the outside. A program that only reads from one
// would wait for ever.
func cutConnections() {
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*")
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); !strings.HasPrefix(target, "socket:") {
			continue
		}
		pid, pidErr := strconv.Atoi(strings.Split(path, "/")[2])
		fd, fdErr := strconv.Atoi(filepath.Base(path))
		if process, err := unix.PidfdOpen(pid, 0); errors.Join(pidErr, fdErr, err) == nil {
			if socket, err := unix.PidfdGetfd(process, fd, 0); err == nil {
				if leadsOut(socket) {
					_ = unix.Shutdown(socket, unix.SHUT_RDWR) // it may have ended by itself
				}
				_ = unix.Close(socket)
			}
			_ = unix.Close(process)
		}
	}
}

func leadsOut(socket int) bool {
	if kind, _ := unix.GetsockoptInt(socket, unix.SOL_SOCKET, unix.SO_TYPE); kind != unix.SOCK_STREAM {
		return false
	}
	switch peer, _ := unix.Getpeername(socket); peer := peer.(type) {
	case *unix.SockaddrInet4:
		return !capture.IsInside(netip.AddrFrom4(peer.Addr))
	case *unix.SockaddrInet6:
		return !capture.IsInside(netip.AddrFrom16(peer.Addr).Unmap())
	}
	return false
}
