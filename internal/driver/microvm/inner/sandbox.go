package inner

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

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
	control                   *os.File
	monitor                   *seccomp.Monitor
	memoryKills, refusedForks cgroup.Counter
}

func startSandbox(files *os.File, asked *link.Sandbox) (s *sandbox, result boot.Reply, err error) {
	root := cgroup.Group{V2: true, Dirs: map[cgroup.Controller]string{cgroup.Memory: cgroups, cgroup.Pids: cgroups, cgroup.Freezer: cgroups}}
	s = &sandbox{cgroup: root.Child("sandbox")}
	if err := errors.Join(os.MkdirAll(link.Shared, 0o755), s.cgroup.Create(), s.cgroup.Limit(asked.Limits)); err != nil {
		return nil, result, err
	}
	if s.relay, err = share.Mount(files, link.Shared, func(err error) { End(err) }); err != nil {
		return nil, result, err
	}
	var threadLists []*os.File
	if asked.CommandPids > 0 {
		threads, err := s.cgroup.LimitCommands(asked.CommandPids, 0)
		if err != nil {
			return nil, result, err
		}
		defer threads.Close()
		threadLists = append(threadLists, threads)
	}
	s.memoryKills, s.refusedForks = s.cgroup.MemoryKills(), s.cgroup.RefusedForks()
	guest, err := s.spawn(asked.Networked)
	if err != nil {
		return nil, result, fmt.Errorf("start the guest: %w", err)
	}
	if err := fdpass.Send(s.control, asked.Plan); err != nil {
		return nil, result, err
	}
	_ = fdpass.Send(s.control, asked.Setup, threadLists...) // if boot has failed, its reply says why
	listeners, err := fdpass.Receive(s.control, &result)
	if err != nil || result.Error != "" {
		return nil, result, err
	}
	s.monitor = seccomp.NewMonitor(s.supervisor(asked), nil)
	s.monitor.Watch(fdpass.Polled(listeners[0]))
	go s.await(guest)
	return s, result, nil
}

func (s *sandbox) spawn(networked bool) (*os.Process, error) {
	program, err := os.Open(link.GuestProgram)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	var theirs *os.File
	if s.control, theirs, err = fdpass.Pair(unix.SOCK_SEQPACKET); err != nil {
		return nil, err
	}
	defer theirs.Close()
	sys := &syscall.SysProcAttr{Setsid: true, Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP}
	if !networked {
		sys.Cloneflags |= unix.CLONE_NEWNET
	}
	entered, err := s.cgroup.Enter(sys)
	if err != nil {
		return nil, err
	}
	defer entered()
	return os.StartProcess(link.GuestProgram, []string{"fumehood-guest", wire.InitMode}, &os.ProcAttr{
		Env: wire.GuestEnv, Sys: sys, Files: []*os.File{os.Stdin, os.Stdout, os.Stderr, theirs, program},
	})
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

func (s *sandbox) await(guest *os.Process) {
	state, err := guest.Wait()
	if s.memoryKills.Value() > 0 {
		End(api.OutOfMemory)
	}
	End(fmt.Sprint("its guest ended: ", errors.Join(errors.New(state.String()), err)))
}

func (s *sandbox) count() (pids int, breaches driver.Breaches) {
	processes, _ := os.ReadFile(s.cgroup.Dirs[cgroup.Pids] + "/cgroup.procs")
	return strings.Count(string(processes), "\n"), driver.Breaches{MemoryKills: s.memoryKills.Value(), RefusedForks: s.refusedForks.Value()}
}
