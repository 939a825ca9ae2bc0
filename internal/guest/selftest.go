package guest

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// SelfTest makes the calls that ordinary programs make, so that a sandbox which
// starts but is useless counts as broken.
func SelfTest() error {
	for _, check := range []struct {
		what string
		try  func() error
	}{
		{"write a file", useFile},
		{"run a shell", useShell},
		{"connect over loopback", useLoopback},
	} {
		if err := check.try(); err != nil {
			return fmt.Errorf("cannot %s: %w", check.what, err)
		}
	}
	return nil
}

func useFile() error {
	if err := os.WriteFile("written", []byte("text"), 0o600); err != nil {
		return err
	}
	return errors.Join(os.Rename("written", "renamed"), os.Remove("renamed"))
}

func useShell() error {
	shell, err := os.StartProcess("/bin/sh", []string{"sh", "-c", "echo text | cat >/dev/null"}, &os.ProcAttr{
		Files: []*os.File{nil, os.Stdout, os.Stderr},
	})
	if err != nil {
		return err
	}
	state, err := shell.Wait()
	if err == nil && !state.Success() {
		err = errors.New(state.String())
	}
	return err
}

func useLoopback() error {
	address := &unix.SockaddrInet4{Port: 8000, Addr: [4]byte{127, 0, 0, 1}}
	server, serverErr := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	client, clientErr := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
	if err := errors.Join(serverErr, clientErr, unix.Bind(server, address), unix.Listen(server, 1)); err != nil {
		return err
	}
	// An interrupted connect carries on by itself.
	if err := unix.Connect(client, address); !errors.Is(err, syscall.EINTR) {
		return err
	}
	return nil
}
