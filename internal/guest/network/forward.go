// Package network is the guest's part in a sandbox's network: it posts files
// for programs to read, finds whose a socket is, and reaches their servers.
package network

import (
	"errors"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// connectTimeout ends the wait for a server whose queue is full.
const connectTimeout = 30 * time.Second

// Forward joins the stream to the server on a port of loopback, or else of the
// sandbox's own addresses.
func Forward(stream *wire.Stream, request *wire.Forward, own []netip.Addr) error {
	if request.Port < 1 || request.Port > 65535 {
		return api.Errorf(api.Invalid, "%d is not a port", request.Port)
	}
	// The last is what /etc/hosts gives for the sandbox's name.
	loopback := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback(), netip.AddrFrom4([4]byte{127, 0, 1, 1})}
	for _, address := range append(loopback, own...) {
		server, err := dial(address, request.Port)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return api.Errorf(api.Unavailable, "the server on port %d of the sandbox takes no connections", request.Port)
		}
		if err != nil {
			continue
		}
		defer server.Close()
		if err := stream.Send(struct{}{}); err != nil {
			return err
		}
		// An error frame could land in the middle of another. A cut body says enough.
		_ = stream.Join(server)
		return nil
	}
	return api.Errorf(api.Unavailable, "nothing listens on port %d of the sandbox", request.Port)
}

// connection does without package net, which would slow every guest's start.
type connection struct{ *os.File }

func (c connection) CloseWrite() error {
	raw, err := c.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = unix.Shutdown(int(fd), unix.SHUT_WR) }), err)
}

func dial(address netip.Addr, port int) (connection, error) {
	family, to := unix.AF_INET6, unix.Sockaddr(&unix.SockaddrInet6{Addr: address.As16(), Port: port})
	if address.Is4() {
		family, to = unix.AF_INET, &unix.SockaddrInet4{Addr: address.As4(), Port: port}
	}
	fd, err := unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return connection{}, err
	}
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1) // it cannot fail
	socket := fdpass.Polled(fd)
	if err := connect(socket, to); err != nil {
		return connection{}, errors.Join(err, socket.Close())
	}
	return connection{socket}, nil
}

func connect(socket *os.File, to unix.Sockaddr) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	_ = socket.SetWriteDeadline(time.Now().Add(connectTimeout))
	defer socket.SetWriteDeadline(time.Time{}) //nolint:errcheck // fails only once it is closed
	// Asking again tells how the first attempt went.
	waitErr := raw.Write(func(fd uintptr) bool {
		err = unix.Connect(int(fd), to)
		return !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EALREADY) && !errors.Is(err, unix.EINTR)
	})
	if waitErr != nil || errors.Is(err, unix.EISCONN) {
		return waitErr
	}
	return err
}
