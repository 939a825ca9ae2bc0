package keeper

import (
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/retry"
	"github.com/fumehood/fumehood/internal/sockpath"
)

// dial greets the keeper that holds the lock, or starts one if none does.
func (c *Client) dial() (s *session, err error) {
	if err := os.MkdirAll(c.Dir, 0o700); err != nil {
		return nil, err
	}
	err = retry.WhileBusy(func() error {
		lock, err := c.lock()
		if err == nil {
			defer lock.Close()
			s, err = c.startKeeper(lock)
			return err
		}
		if !errors.Is(err, unix.EWOULDBLOCK) {
			return err
		}
		conn, err := Socket(filepath.Join(c.Dir, socketName), unix.Connect)
		if err == nil {
			s, err = greet(conn)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", unix.EBUSY, err) // it may be on its way out
		}
		return nil
	})
	return s, err
}

func (c *Client) lock() (*os.File, error) {
	lock, err := os.OpenFile(filepath.Join(c.Dir, lockName), os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return lock, nil
}

func (c *Client) startKeeper(lock *os.File) (*session, error) {
	// Sockets are all that a killed keeper can leave here.
	entries, _ := os.ReadDir(c.Dir)
	for _, entry := range entries {
		if entry.Type() == os.ModeSocket {
			_ = os.Remove(filepath.Join(c.Dir, entry.Name()))
		}
	}
	listener, err := Socket(filepath.Join(c.Dir, socketName), Listen)
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	log, err := os.OpenFile(c.Log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if err := withholdDescriptors(); err != nil {
		return nil, err
	}
	ours, theirs, err := fdpass.Pair(unix.SOCK_SEQPACKET)
	if err != nil {
		return nil, err
	}
	command := &exec.Cmd{
		Path: c.Program, Args: []string{ProcessName}, Dir: "/", Stderr: log,
		ExtraFiles: []*os.File{theirs, listener, lock}, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if err := errors.Join(command.Start(), theirs.Close()); err != nil {
		return nil, errors.Join(err, ours.Close())
	}
	go command.Wait() //nolint:errcheck // the connection's end tells of its death

	_ = fdpass.Send(ours, c.Config) // if it has died, so does the greeting
	s, err := greet(ours)
	if err != nil {
		return nil, fmt.Errorf("it did not start; see %s: %w", c.Log, err)
	}
	return s, nil
}

// withholdDescriptors keeps those that this process inherited from its children.
func withholdDescriptors() error {
	// Before Linux 5.11, no sandbox starts anyway.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil && kernelLack() == nil {
		return os.NewSyscallError("close_range", err)
	}
	return nil
}

// Socket makes a packet socket and has use connect or bind it to path, which
// may be longer than a socket's address can be.
func Socket(path string, use func(fd int, address unix.Sockaddr) error) (*os.File, error) {
	name, release, err := sockpath.Shorten(path)
	if err != nil {
		return nil, err
	}
	defer release()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	if err := use(fd, &unix.SockaddrUnix{Name: name}); err != nil {
		_ = unix.Close(fd)
		return nil, &os.PathError{Op: "open socket", Path: path, Err: err}
	}
	return fdpass.Polled(fd), nil
}

// Listen is a use for [Socket].
func Listen(fd int, address unix.Sockaddr) error {
	if err := unix.Bind(fd, address); err != nil {
		return err
	}
	return unix.Listen(fd, 4)
}
