package seccomp

import (
	"errors"
	"os"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/fumehood/fumehood/api"
)

// Supervisor answers the calls that a profile's filter passes to its listener.
// It lets none through on the strength of memory or a path, which the caller
// could change meanwhile.
type Supervisor struct {
	Profile *Profile
	// Denied is told of each denial while its thread still waits for the answer.
	Denied func(thread int, denial api.Denial)
	// Memory returns the sandbox's figures for sysinfo(2).
	Memory func() (total, used api.Size)
	// HasRoom reports whether the host's disk can spare that many bytes.
	HasRoom func(bytes uint64) bool
	// OwnsID reports whether an id of the host is one of the sandbox's.
	OwnsID func(id int) bool
	// MountIsOverlay says that an rw mount is on an overlay, like the root.
	MountIsOverlay bool
	// FilesAreServed says that they are another machine's, whose own supervisor decides.
	FilesAreServed bool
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
		flags uint32
	}
)

// request is a call whose thread waits for its answer.
type request struct {
	notification
	listener uintptr
}

const callsPerSecond = 2000

// Serve answers calls until the listener is closed or no process uses the filter.
func (s *Supervisor) Serve(listener *os.File) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return
	}
	// The keeper's time is outside the sandbox's limits.
	pace := rate.NewLimiter(callsPerSecond, callsPerSecond)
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
				time.Sleep(pace.Reserve().Delay())
				reply := s.answer(&r)
				_ = r.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&reply)) // the thread may have been killed
			}
		}
	})
}

// errRefused is an emulation's way to deny its call.
var errRefused = errors.New("refused")

func (s *Supervisor) answer(r *request) response {
	rule := s.Profile.Decide(r.Call)
	errno, err := unix.EPERM, errRefused
	switch {
	case rule.Action != Emulate:
	case r.Number == unix.SYS_SYSINFO:
		err = s.sysinfo(r)
	case r.Number != unix.SYS_FALLOCATE:
		err = s.chmod(r)
	case s.HasRoom(r.Args[3]):
		return response{id: r.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
	default:
		errno = unix.ENOSPC
	}
	if errors.Is(err, errRefused) {
		s.Denied(int(r.thread), rule.Denial(r.Call))
	}
	if own, ok := errors.AsType[unix.Errno](err); ok || err == nil {
		errno = own
	}
	return response{id: r.id, errno: -int32(errno)}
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
