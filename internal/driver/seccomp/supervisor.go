package seccomp

import (
	"errors"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// Supervisor answers the calls that a profile's filter passes to its listener.
// It never lets one through: it fails it, or does it itself.
type Supervisor struct {
	Profile *Profile
	// Denied is told of each denial while its thread still waits for the answer.
	Denied func(thread int, denial api.Denial)
	// Memory returns the sandbox's figures for sysinfo(2).
	Memory func() (total, used api.Size)
	// OwnsID reports whether an id of the host is one of the sandbox's.
	OwnsID func(id int) bool
	// MountIsOverlay says that an rw mount is on an overlay, like the root.
	MountIsOverlay bool
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id     uint64
		thread uint32
		_      uint32
		Call
	}
	response struct {
		id    uint64
		_     int64 // the call's result, which is always 0
		errno int32
		_     uint32
	}
)

// request is a call whose thread waits for its answer.
type request struct {
	notification
	listener uintptr
}

// Serve answers calls until the listener is closed or no process uses the filter.
func (s *Supervisor) Serve(listener *os.File) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Read(func(fd uintptr) (done bool) {
		for {
			// Receiving would block this thread, whatever the descriptor's flags.
			ready := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(ready, 0); errors.Is(err, unix.EINTR) {
				continue
			}
			if ready[0].Revents&unix.POLLIN == 0 {
				return ready[0].Revents&unix.POLLHUP != 0
			}
			r := request{listener: fd}
			if r.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&r.notification)) == nil {
				reply := response{id: r.id, errno: -int32(s.answer(&r))}
				_ = r.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the thread may have been killed
			}
		}
	})
}

// errRefused is an emulation's way to deny its call.
var errRefused = errors.New("refused")

func (s *Supervisor) answer(r *request) unix.Errno {
	rule := s.Profile.Decide(r.Call)
	err := errRefused
	if rule.Action == Emulate && r.Number == unix.SYS_SYSINFO {
		err = s.sysinfo(r)
	} else if rule.Action == Emulate {
		err = s.chmod(r)
	}
	if errors.Is(err, errRefused) {
		s.Denied(int(r.thread), rule.Denial(r.Call))
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok || err == nil {
		return errno
	}
	return unix.EPERM
}

func (r *request) ioctl(command uintptr, argument unsafe.Pointer) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, r.listener, command, uintptr(argument)); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}

// open opens an entry of the calling thread's folder in /proc.
func (r *request) open(entry string, flags int) (int, error) {
	fd, err := unix.Open("/proc/"+strconv.Itoa(int(r.thread))+"/"+entry, flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	// Had the thread died, its number might be a stranger's by now.
	if err := r.ioctl(unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&r.id)); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

func (s *Supervisor) sysinfo(r *request) error {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return err
	}
	if total, used := s.Memory(); total > 0 {
		info = unix.Sysinfo_t{Uptime: info.Uptime, Procs: 1, Unit: 1, Totalram: uint64(total), Freeram: uint64(max(0, total-used))}
	}
	memory, err := r.open("mem", unix.O_WRONLY)
	if err != nil {
		return err
	}
	defer unix.Close(memory)
	data := unsafe.Slice((*byte)(unsafe.Pointer(&info)), unsafe.Sizeof(info))
	if written, _ := unix.Pwrite(memory, data, int64(r.Args[0])); written != len(data) {
		return unix.EFAULT
	}
	return nil
}
