package egress

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync"

	"github.com/fumehood/fumehood/internal/policy"
)

// inlet is the listener through which flows reach the HTTP server.
type inlet struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newInlet() *inlet {
	closed := make(chan struct{})
	return &inlet{conns: make(chan net.Conn), closed: closed, close: sync.OnceFunc(func() { close(closed) })}
}

func (l *inlet) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *inlet) Close() error {
	l.close()
	return nil
}

func (l *inlet) Addr() net.Addr { return new(net.TCPAddr) }

// serveHTTP hands the flow to the server, as conn, and waits until it is over.
func (f *flow) serveHTTP(conn net.Conn) {
	select {
	case f.gateway.proxy.inlet.conns <- conn:
		<-f.ctx.Done()
	case <-f.ctx.Done():
	}
	if f.unparsed.Load() && f.refused == nil {
		f.block(f.to.String(), policy.Denial(httpOnlyRule, "the host's HTTP is seen, and this is not well-formed HTTP; nor can another protocol pass through opened TLS"))
	}
}

// noteState lets a flow tell when the server itself has answered with a 400.
func noteState(conn net.Conn, state http.ConnState) {
	if f := flowOf(conn); state == http.StateActive || state == http.StateIdle {
		f.unparsed.Store(state == http.StateActive && !f.http2)
	}
}

type flowKey struct{}

func withFlow(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, flowKey{}, flowOf(conn))
}

func flowOf(conn net.Conn) *flow {
	if opened, isTLS := conn.(*tls.Conn); isTLS {
		conn = opened.NetConn()
	}
	return conn.(*client).flow
}

// client is the sandbox's end of a flow. It counts what passes, and gives again
// the bytes that were read to tell the protocol.
type client struct {
	net.Conn
	flow   *flow
	unread []byte
}

func (c *client) Read(data []byte) (n int, err error) {
	if len(c.unread) > 0 {
		n = copy(data, c.unread)
		c.unread = c.unread[n:]
	} else {
		n, err = c.Conn.Read(data)
	}
	c.flow.sent.Add(int64(n))
	return n, err
}

func (c *client) Write(data []byte) (int, error) {
	n, err := c.Conn.Write(data)
	c.flow.received.Add(int64(n))
	return n, err
}

func (c *client) CloseWrite() error { return c.flow.conn.CloseWrite() }

func (c *client) Close() error {
	defer c.flow.cancel(nil) // which resets a connection that is still open
	return c.Conn.Close()
}
