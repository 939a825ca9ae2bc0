// Package fdpass sends JSON messages, with open files attached, over Unix
// sockets that keep message boundaries.
package fdpass

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxMessage stays below the kernel's default socket buffer.
const MaxMessage = 192 << 10

const maxFiles = 128

// Pair returns a socket to use here and its peer, to give to another process.
// kind is unix.SOCK_SEQPACKET or unix.SOCK_STREAM.
func Pair(kind int) (ours, theirs *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, kind|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return Polled(fds[0]), os.NewFile(uintptr(fds[1]), "socket"), nil
}

// Polled wraps fd so that waiting on it takes no thread and honours deadlines.
func Polled(fd int) *os.File {
	_ = unix.SetNonblock(fd, true) // fails only for a bad descriptor, as its first use will
	return os.NewFile(uintptr(fd), "descriptor")
}

// Send sends message and copies of files.
func Send(socket syscall.Conn, message any, files ...*os.File) error {
	data, err := json.Marshal(message)
	if err != nil {
		return err
	}
	if len(data) > MaxMessage {
		return fmt.Errorf("a message of %d bytes is past the limit of %d", len(data), MaxMessage)
	}
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = int(file.Fd())
		}
		rights = unix.UnixRights(fds...)
	}
	defer runtime.KeepAlive(files)
	return retry(socket, syscall.RawConn.Write, "sendmsg", func(fd int) error {
		return unix.Sendmsg(fd, data, rights, nil, unix.MSG_NOSIGNAL)
	})
}

// Receive reads a message and returns its descriptors, which the caller owns.
// It returns [io.EOF] once the peer has closed its end. One goroutine receives.
func Receive(socket syscall.Conn, message any) (fds []int, err error) {
	var data, control []byte
	err = retry(socket, syscall.RawConn.Read, "recvmsg", func(fd int) error {
		// Asking for the size first spares every idle socket a buffer.
		size, _, err := unix.Recvfrom(fd, make([]byte, 1), unix.MSG_PEEK|unix.MSG_TRUNC)
		if err != nil || size == 0 {
			return err
		}
		data, control = make([]byte, min(size, MaxMessage)), make([]byte, unix.CmsgSpace(4*maxFiles))
		size, controlSize, _, _, err := unix.Recvmsg(fd, data, control, unix.MSG_CMSG_CLOEXEC)
		data, control = data[:max(size, 0)], control[:max(controlSize, 0)]
		return err
	})
	if errors.Is(err, unix.ECONNRESET) || (err == nil && len(data) == 0) {
		return nil, io.EOF
	}
	if err != nil {
		return nil, err
	}
	parts, err := unix.ParseSocketControlMessage(control)
	for _, part := range parts {
		rights, _ := unix.ParseUnixRights(&part)
		fds = append(fds, rights...)
	}
	if err = errors.Join(err, json.Unmarshal(data, message)); err != nil {
		Close(fds)
		return nil, err
	}
	return fds, nil
}

// Close closes received descriptors.
func Close(fds []int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}

func retry(socket syscall.Conn, wait func(syscall.RawConn, func(uintptr) bool) error, name string, call func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	var callErr error
	err = wait(raw, func(fd uintptr) bool {
		for callErr = call(int(fd)); errors.Is(callErr, unix.EINTR); {
			callErr = call(int(fd))
		}
		return !errors.Is(callErr, unix.EAGAIN)
	})
	if err != nil {
		return err
	}
	return os.NewSyscallError(name, callErr)
}
