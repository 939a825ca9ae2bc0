// Package inner is the first process of a microVM. It does there what the keeper
// does on the native tier, so that the guest is the same on both.
package inner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/wire"
)

// End says why on the console, and ends the machine.
func End(why any) {
	fmt.Println(why)
	_ = unix.IoctlSetInt(1, unix.TCSBRK, 1) // until it has been sent
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
	os.Exit(1) // the kernel panics, to the same effect
}

// Main readies the machine, and then obeys its monitor. Up to the first order it
// does the same for every sandbox, so one saved boot serves them all.
func Main() error {
	calm()
	for _, step := range []func() error{mountKernelFolders, loadModules, joinNetwork} {
		if err := step(); err != nil {
			return err
		}
	}
	files, filesErr := openPort(link.FilesPort)
	calls, callsErr := openPort(link.CallsPort)
	if err := errors.Join(filesErr, callsErr); err != nil {
		return err
	}
	s, err := newSandbox(files)
	if err != nil {
		return err
	}
	m := &machine{sandbox: s}
	for port := link.NewPort(calls); ; {
		session := port.Open(false)
		for stream, err := session.Accept(); err == nil; stream, err = session.Accept() {
			go m.serve(stream)
		}
		if err := session.End(); err != nil {
			return err
		}
	}
}

// calm keeps Go's monitor thread from waking while others wait in system calls.
func calm() {
	runtime.GOMAXPROCS(runtime.NumCPU() + 3) // one for each that does
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, wire.GuestTimerSlack, 0, 0, 0)
}

func mountKernelFolders() error {
	// The guest cannot pivot away from the kernel's first root, so this enters a copy of it.
	const copied = "/copy"
	err := errors.Join(os.Mkdir(copied, 0o755), unix.Mount("/", copied, "", unix.MS_BIND, ""), unix.Chdir(copied),
		unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."))
	for _, m := range [][2]string{{"devtmpfs", "/dev"}, {"proc", "/proc"}, {"sysfs", "/sys"}, {"cgroup2", cgroups}} {
		err = errors.Join(err, mount(m[0], m[1]))
	}
	threads, _ := os.ReadDir("/proc/self/task")
	for _, thread := range threads {
		_ = os.WriteFile("/proc/"+thread.Name()+"/timerslack_ns", []byte(strconv.Itoa(int(wire.GuestTimerSlack))), 0)
	}
	return errors.Join(err, os.WriteFile(cgroups+"/cgroup.subtree_control", []byte("+memory +pids"), 0))
}

func mount(kind, folder string) error {
	if err := errors.Join(os.MkdirAll(folder, 0o755), unix.Mount(kind, folder, kind, unix.MS_NOSUID, "")); err != nil {
		return fmt.Errorf("mount %s: %w", kind, err)
	}
	return nil
}

// loadModules tries again with those that needed a later one.
func loadModules() error {
	modules, _ := filepath.Glob(link.Modules + "/*")
	for len(modules) > 0 {
		var failures []error
		before := len(modules)
		modules = slices.DeleteFunc(modules, func(path string) bool {
			code, err := os.ReadFile(path)
			if err == nil {
				err = unix.InitModule(code, "")
			}
			if err != nil {
				failures = append(failures, fmt.Errorf("load %s: %w", path, err))
			}
			return err == nil
		})
		if len(modules) == before {
			return errors.Join(failures...)
		}
	}
	return errors.Join(os.RemoveAll(link.Modules), mount("fusectl", "/sys/fs/fuse/connections"))
}

func joinNetwork() error {
	if cards, _ := filepath.Glob("/sys/class/net/eth*"); len(cards) == 0 {
		return nil
	}
	return capture.JoinGateway()
}

// openPort waits for the host to add a port and open its own end. The file stays
// out of Go's poller, which would double the system calls of each request.
func openPort(number int) (*os.File, error) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		paths, _ := filepath.Glob("/dev/vport*p" + strconv.Itoa(number))
		if len(paths) == 0 {
			continue
		}
		fd, err := unix.Open(paths[0], unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			continue
		}
		for state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}; state[0].Revents != unix.POLLOUT; {
			_, _ = unix.Poll(state, -1)
		}
		return os.NewFile(uintptr(fd), paths[0]), nil
	}
	return nil, fmt.Errorf("the machine has no port %d", number)
}
