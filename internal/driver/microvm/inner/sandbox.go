package inner

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/share"
	"github.com/fumehood/fumehood/internal/driver/seccomp"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/guest/boot"
	"github.com/fumehood/fumehood/internal/wire"
)

const cgroups = "/sys/fs/cgroup"

// sandbox is the guest and its commands. Its walls explain denials and keep this
// process safe from accidents; those that a hostile program faces are the host's.
type sandbox struct {
	relay                     *share.Relay
	cgroup                    cgroup.Group
	guest                     int
	control                   *os.File
	monitor                   *seccomp.Monitor
	memoryKills, refusedForks cgroup.Counter
}

// newSandbox goes as far as it can with no word of what the sandbox is to be.
func newSandbox(files *os.File) (s *sandbox, err error) {
	root := cgroup.Group{V2: true, Dirs: map[cgroup.Controller]string{cgroup.Memory: cgroups, cgroup.Pids: cgroups, cgroup.Freezer: cgroups}}
	s = &sandbox{cgroup: root.Child("sandbox")}
	if err := errors.Join(os.MkdirAll(link.Shared, 0o755), s.cgroup.Create()); err != nil {
		return nil, err
	}
	if s.relay, err = share.Mount(files, link.Shared, func(err error) { End(err) }); err != nil {
		return nil, err
	}
	if err := s.spawn(); err != nil {
		return nil, fmt.Errorf("start the guest: %w", err)
	}
	s.memoryKills = s.cgroup.MemoryKills()
	return s, nil
}

// spawn returns once the guest waits for its plan, so that a saved boot has its start too.
func (s *sandbox) spawn() error {
	program, err := os.Open(link.GuestProgram)
	if err != nil {
		return err
	}
	defer program.Close()
	var theirs *os.File
	if s.control, theirs, err = fdpass.Pair(unix.SOCK_SEQPACKET); err != nil {
		return err
	}
	defer theirs.Close()
	sys := &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP}
	entered, err := s.cgroup.Enter(sys)
	if err != nil {
		return err
	}
	defer entered()
	s.guest, err = syscall.ForkExec(link.GuestProgram, []string{"fumehood-guest", wire.InitMode}, &syscall.ProcAttr{
		Env: wire.GuestEnv, Sys: sys, Files: []uintptr{0, 1, 2, theirs.Fd(), program.Fd()},
	})
	// The first thing that it does itself is to stop its socket from blocking.
	for flags := 0; err == nil && flags&unix.O_NONBLOCK == 0; time.Sleep(5 * time.Millisecond) {
		flags, err = unix.FcntlInt(theirs.Fd(), unix.F_GETFL, 0)
	}
	return err
}

func (s *sandbox) begin(asked *link.Sandbox) (result boot.Reply, err error) {
	if err := s.cgroup.Limit(asked.Limits); err != nil {
		return result, err
	}
	var threadLists []*os.File
	if asked.CommandPids > 0 {
		threads, err := s.cgroup.LimitCommands(asked.CommandPids, 0)
		if err != nil {
			return result, err
		}
		defer threads.Close()
		s.refusedForks, threadLists = s.cgroup.RefusedForks(), append(threadLists, threads)
	}
	if err := fdpass.Send(s.control, asked.Plan); err != nil {
		return result, err
	}
	_ = fdpass.Send(s.control, asked.Setup, threadLists...) // if boot has failed, its reply says why
	listeners, err := fdpass.Receive(s.control, &result)
	if err != nil || result.Error != "" {
		return result, err
	}
	s.monitor = seccomp.NewMonitor(s.supervisor(asked), nil)
	s.monitor.Watch(fdpass.Polled(listeners[0]))
	go s.await()
	return result, nil
}

func (s *sandbox) supervisor(asked *link.Sandbox) *seccomp.Supervisor {
	return &seccomp.Supervisor{
		Profile: seccomp.Sandbox(asked.WritableMount),
		Memory:  func() (total, used api.Size) { return asked.Limits.Memory, s.cgroup.Memory() },
		HasRoom: func(bytes uint64) bool {
			return asked.DiskReserve == nil || driver.HasRoom(link.Shared+"/"+share.Spare, *asked.DiskReserve, bytes)
		},
		OwnsID:         func(int) bool { return true },
		FilesAreServed: true,
	}
}

func (s *sandbox) await() {
	var status unix.WaitStatus
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(s.guest, &status, 0, nil)
	}
	if s.memoryKills.Value() > 0 {
		End(api.OutOfMemory)
	}
	End(fmt.Sprintf("its guest ended with status %#x", status))
}

func (s *sandbox) count() (pids int, breaches driver.Breaches) {
	processes, _ := os.ReadFile(s.cgroup.Dirs[cgroup.Pids] + "/cgroup.procs")
	return strings.Count(string(processes), "\n"), driver.Breaches{MemoryKills: s.memoryKills.Value(), RefusedForks: s.refusedForks.Value()}
}
