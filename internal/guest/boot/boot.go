package boot

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// Run follows the keeper's plan. Unless that ends in another program, it returns
// with the process ready to be the guest, and holding nothing else of the host.
func Run(control *os.File) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var plan Plan
	trees, err := fdpass.Receive(control, &plan)
	if err != nil {
		return fmt.Errorf("receive the plan: %w", err)
	}
	listener, err := plan.apply(trees)
	if err != nil {
		reply := Reply{Error: err.Error()}
		if failed, ok := errors.AsType[*stepError](err); ok {
			reply.Path = failed.path
		}
		return errors.Join(err, fdpass.Send(control, reply))
	}
	// Whoever holds the listener can let a call through.
	err = errors.Join(fdpass.Send(control, Reply{}, listener), listener.Close())
	switch {
	case err != nil:
		return err
	case plan.Program != "":
		_ = unix.Prctl(unix.PR_SET_TIMERSLACK, wire.UsualTimerSlack, 0, 0, 0) // it cannot fail
		unix.CloseOnExec(wire.ControlFD)
		if err := unix.Dup3(wire.ControlFD, 0, 0); err != nil {
			return os.NewSyscallError("dup3", err)
		}
		return fmt.Errorf("run %s: %w", plan.Program, syscall.Exec(plan.Program, plan.Argv, nil))
	}
	if err := unix.Close(ProgramFD); err != nil || plan.Landlock == nil || plan.Landlock.AllThreads {
		return err
	}
	return fmt.Errorf("start the guest afresh: %w", syscall.Exec("/proc/self/exe", []string{os.Args[0], wire.ServeMode}, os.Environ()))
}

func (p *Plan) apply(trees []int) (listener *os.File, err error) {
	if p.AsRoot {
		if err := becomeRoot(); err != nil {
			return nil, fmt.Errorf("become the sandbox's root: %w", err)
		}
	}
	unix.Umask(0o022)
	_ = writeFile("/proc/self/comm", os.Args[0]) // for ps, which would show a descriptor's number
	if err := p.buildRoot(trees); err != nil {
		return nil, err
	}
	if err := unix.Sethostname([]byte(p.Hostname)); err != nil {
		return nil, fmt.Errorf("set the host name: %w", err)
	}
	if !p.HostNetwork {
		if err := raiseLoopback(); err != nil {
			return nil, fmt.Errorf("bring up the loopback interface: %w", err)
		}
	}
	if err := pin(p.CPUs); err != nil {
		return nil, fmt.Errorf("choose processors: %w", err)
	}
	for _, limit := range p.Rlimits {
		if err := syscall.Setrlimit(limit.Resource, &syscall.Rlimit{Cur: limit.Soft, Max: limit.Hard}); err != nil {
			return nil, fmt.Errorf("set resource limit %d: %w", limit.Resource, err)
		}
	}
	return p.confine()
}

func becomeRoot() error {
	if groups, err := syscall.Getgroups(); err != nil || len(groups) > 0 {
		if err := syscall.Setgroups(nil); err != nil {
			return err
		}
	}
	return errors.Join(syscall.Setresgid(0, 0, 0), syscall.Setresuid(0, 0, 0))
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func pin(cpus []int) error {
	if len(cpus) == 0 {
		return nil
	}
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if _, _, errno := syscall.AllThreadsSyscall(unix.SYS_SCHED_SETAFFINITY, 0, unsafe.Sizeof(set), uintptr(unsafe.Pointer(&set))); errno != 0 {
		return errno
	}
	return nil
}
