package boot

import (
	"fmt"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/capability"
)

// confine installs Landlock and seccomp while the process still holds
// CAP_SYS_ADMIN. Without it they need no_new_privs, which would break sudo.
func (p *Plan) confine() (listener *os.File, err error) {
	if p.Landlock != nil {
		if err := p.Landlock.enforce(); err != nil {
			return nil, fmt.Errorf("enforce Landlock: %w", err)
		}
	}
	if listener, err = installFilter(p.Filter); err != nil {
		return nil, fmt.Errorf("install the seccomp filter: %w", err)
	}
	return listener, capability.Keep(p.Capabilities)
}

func (l *Landlock) enforce() error {
	attr := unix.LandlockRulesetAttr{Handled_access_fs: l.Handled, Scoped: l.Scoped}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if err := grant(ruleset, "/", l.Granted); err != nil {
		return err
	}
	for _, socket := range l.Sockets {
		if err := grant(ruleset, socket, AccessResolveUnix); err != nil {
			return err
		}
	}
	var flags uintptr
	if l.AllThreads {
		flags = unix.LANDLOCK_RESTRICT_SELF_TSYNC
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, flags, 0); errno != 0 {
		return errno
	}
	return nil
}

func grant(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return &os.PathError{Op: "open", Path: path, Err: err}
	}
	defer unix.Close(fd)
	rule := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&rule)), 0, 0, 0)
	if errno != 0 {
		return &os.PathError{Op: "grant", Path: path, Err: errno}
	}
	return nil
}

func installFilter(code []byte) (*os.File, error) {
	program := unix.SockFprog{
		Len:    uint16(len(code) / unix.SizeofSockFilter),
		Filter: (*unix.SockFilter)(unsafe.Pointer(&code[0])),
	}
	const flags = unix.SECCOMP_FILTER_FLAG_TSYNC | unix.SECCOMP_FILTER_FLAG_TSYNC_ESRCH | unix.SECCOMP_FILTER_FLAG_NEW_LISTENER |
		unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV // or a signal could make a call give up while the keeper answers it
	listener, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return nil, errno
	}
	return os.NewFile(listener, "seccomp listener"), nil
}
