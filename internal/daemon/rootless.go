package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/store"
)

// A plain user's daemon runs as root of a user namespace, where it can mount
// overlays and give files to a sandbox's users. A Go program cannot enter one,
// having threads, so it starts itself again inside and waits.
const (
	stageVariable = "_FUMEHOOD_STAGE"
	// stageUnmapped waits for its ids. Only an exec after that gives it capabilities.
	stageUnmapped = "unmapped"
	stageMapped   = "mapped"

	parentFD = 3
	lockFD   = 4
)

// enterUserns runs the daemon in a child, and returns its [exitCode]. Any other
// error says why that could not be done.
func (s *standing) enterUserns(argv []string) error {
	ids := findSubordinateIDs()
	if s.Privilege = store.SingleID; ids != nil {
		s.Privilege = store.SubuidRange
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	ours, theirs, err := fdpass.Pair(unix.SOCK_SEQPACKET)
	if err != nil {
		return err
	}
	defer ours.Close()
	child := &exec.Cmd{
		Path: self, Args: argv, Env: append(os.Environ(), stageVariable+"="+stageUnmapped),
		Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: []*os.File{theirs, s.lock},
		SysProcAttr: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER},
	}
	if ids == nil {
		child.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		child.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	if err := errors.Join(child.Start(), theirs.Close()); err != nil {
		return err
	}
	if err := s.hand(ours, ids, child.Process.Pid); err != nil {
		_, _ = child.Process.Kill(), child.Wait()
		return err
	}

	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	go func() {
		for received := range signals {
			_ = child.Process.Signal(received) // it may have exited
		}
	}()
	_ = child.Wait() // its state says how it ended
	if status := child.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitCode(api.ExitSignaled + int(status.Signal()))
	}
	return exitCode(child.ProcessState.ExitCode())
}

// hand gives the child its ids and its standing, and hears whether it can mount.
func (s *standing) hand(child *os.File, ids *subordinateIDs, pid int) error {
	if ids != nil {
		if err := ids.grant(pid); err != nil {
			return err
		}
	}
	if err := errors.Join(fdpass.Send(child, stageMapped), fdpass.Send(child, s)); err != nil {
		return err
	}
	var failure string
	if _, err := fdpass.Receive(child, &failure); err != nil || failure == "" {
		return err
	}
	return errors.New(failure)
}

// arrive is the child's side.
func arrive(stage string, argv []string) (*standing, error) {
	parent := fdpass.Polled(parentFD)
	if stage == stageUnmapped {
		defer parent.Close()
		self, err := os.Executable()
		if err == nil {
			_, err = fdpass.Receive(parent, &stage)
		}
		if err == nil {
			err = errors.Join(os.Setenv(stageVariable, stage), syscall.Exec(self, argv, os.Environ()))
		}
		return nil, fmt.Errorf("enter a user namespace: %w", err)
	}

	syscall.CloseOnExec(parentFD)
	syscall.CloseOnExec(lockFD)
	s := &standing{lock: os.NewFile(lockFD, "lock")}
	if _, err := fdpass.Receive(parent, s); err != nil {
		return nil, err
	}
	if err := tryMount(); err != nil {
		return nil, errors.Join(fdpass.Send(parent, err.Error()), exitCode(1))
	}
	go func() {
		// Killing the parent must kill the daemon.
		_, _ = fdpass.Receive(parent, &stage)
		_ = unix.Kill(os.Getpid(), unix.SIGKILL)
	}()
	return s, errors.Join(fdpass.Send(parent, ""), os.Unsetenv(stageVariable))
}
