package egress

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// source is the socket in the sandbox that some traffic came from.
type source struct {
	job  func() int // 0 if it is not known
	conn net.Conn   // nil for a packet

	// decided says that the first verdict on it is in, and filed if it denies.
	decided func()
	verdict chan struct{}
}

func (l *link) newSource(protocol string, from, to netip.AddrPort, conn net.Conn) *source {
	s := &source{conn: conn, verdict: make(chan struct{})}
	s.job = sync.OnceValue(func() (job int) {
		l.askGuest(func(ctx context.Context) { job = l.guest.Owner(ctx, protocol, from, to) })
		return job
	})
	b := &l.gateway.blame
	s.decided = sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.undecided, s)
		close(s.verdict)
	})
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.undecided == nil {
		b.undecided, b.byJob, b.held = map[*source]struct{}{}, map[int][]blocked{}, map[*hold]struct{}{}
	}
	b.undecided[s] = struct{}{}
	return s
}

// left reports whether the sender has said all that it will, and so is not
// waiting for its verdict.
func (s *source) left() (left bool) {
	conn, isSocket := s.conn.(syscall.Conn)
	if !isSocket {
		return s.conn == nil
	}
	left = true // if it is closed
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}, 0)
			left = ready > 0
		})
	}
	return left
}
