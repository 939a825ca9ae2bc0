package boot

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// Run follows the keeper's plan. It returns only on failure.
func Run() error {
	// Most of what follows applies to one thread, and the exec keeps only that one.
	runtime.LockOSThread()
	control := os.NewFile(wire.ControlFD, "control")
	defer runtime.KeepAlive(control)

	var plan Plan
	trees, err := fdpass.Receive(control, &plan)
	if err != nil {
		return fmt.Errorf("receive the plan: %w", err)
	}
	listeners, err := plan.apply(trees)
	if err != nil {
		reply := Reply{Error: err.Error()}
		if failed, ok := errors.AsType[*stepError](err); ok {
			reply.Path = failed.path
		}
		return errors.Join(err, fdpass.Send(control, reply))
	}
	// The listener closes on exec: whoever holds it can let a call through.
	if err := fdpass.Send(control, Reply{}, listeners...); err != nil {
		return err
	}
	program := plan.Program
	if program == "" {
		program = "/proc/self/fd/" + strconv.Itoa(ProgramFD)
		unix.CloseOnExec(ProgramFD)
	}
	return fmt.Errorf("run %s: %w", plan.Argv[0], syscall.Exec(program, plan.Argv, plan.Env))
}

func (p *Plan) apply(trees []int) (listeners []*os.File, err error) {
	unix.Umask(0o022)
	if err := p.buildRoot(trees); err != nil {
		return nil, err
	}
	if err := unix.Sethostname([]byte(p.Hostname)); err != nil {
		return nil, fmt.Errorf("set the host name: %w", err)
	}
	if err := raiseLoopback(); err != nil {
		return nil, fmt.Errorf("bring up the loopback interface: %w", err)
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
	return unix.SchedSetaffinity(0, &set)
}
