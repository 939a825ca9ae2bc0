package hostaddr

import (
	"context"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/internal/policy"
)

const (
	// ConnectTimeout is how long a server has to accept a connection.
	ConnectTimeout = 10 * time.Second
	silenceTimeout = 60 * time.Second // a server that sends nothing for so long is gone
)

// Guard words the refusal of an address that only an admin may reach.
type Guard func(address netip.Addr, reason string) error

// Dial connects on a caller's behalf. Unless guard is nil, the address must pass
// the address guard.
func Dial(ctx context.Context, network, address string, guard Guard) (net.Conn, error) {
	dialer := net.Dialer{Timeout: ConnectTimeout}
	if guard != nil {
		dialer.Control = guard.control
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// control runs between resolving a name and connecting, on the very address
// that is dialled.
func (refuse Guard) control(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	own, err := Own()
	if err != nil {
		return err
	}
	if verdict := policy.JudgeAddress(target.Addr(), own...); !verdict.Allowed {
		return refuse(target.Addr(), verdict.Reason)
	}
	return nil
}

// An impatientConn fails a read that waits longer than silenceTimeout.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write restarts the wait of the read that an idle connection has pending.
func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
