package egress

import (
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// forwarder holds a flow's connections to its server. No other flow shares them,
// so a server sees as many as it would without the proxy.
type forwarder struct {
	rules        *rules
	way          *route
	http1, http2 *http.Transport
}

func (f *flow) forwarderFor(x *exchange) (*forwarder, *policy.Decision, error) {
	f.mu.Lock()
	current := f.forwarder
	f.mu.Unlock()
	if current != nil && current.rules == x.rules {
		return current, nil, nil
	}
	way, denied, err := f.gateway.route(x.ctx, x.rules, f.to, x.url.Scheme)
	if way == nil {
		return nil, denied, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.forwarder == nil || f.forwarder.rules != x.rules {
		if f.forwarder != nil {
			f.forwarder.close()
		}
		f.forwarder = &forwarder{rules: x.rules, way: way, http1: f.newTransport(way, false), http2: f.newTransport(way, true)}
	}
	return f.forwarder, nil, nil
}

func (f *flow) newTransport(way *route, http2 bool) *http.Transport {
	t := &http.Transport{
		DisableCompression: true, Protocols: new(http.Protocols), MaxResponseHeaderBytes: 1 << 20,
		TLSHandshakeTimeout: dialTimeout, ExpectContinueTimeout: beforeAsking, MaxIdleConnsPerHost: 16,
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return f.connect(ctx, way) }
	if way.via != nil && !f.overTLS && !http2 && !isSOCKS(way.via) { // many proxies tunnel to port 443 alone
		t.Proxy, dial = http.ProxyURL(way.via), f.gateway.proxy.config.Dial
	}
	t.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(f.ctx, network, address)
		if err == nil {
			conn = closeWith(f.ctx, conn)
			f.note(func(e *api.NetworkEvent) { e.Address = conn.RemoteAddr().String() })
		}
		return conn, err
	}
	// A client that speaks HTTP/2 over TLS has agreed on it with us, and not with the server.
	t.Protocols.SetHTTP1(!http2 || f.overTLS)
	t.Protocols.SetHTTP2(http2 && f.overTLS)
	t.Protocols.SetUnencryptedHTTP2(http2 && !f.overTLS)
	return t
}

func (w *forwarder) transport(r *http.Request) *http.Transport {
	if r.ProtoMajor == 2 {
		return w.http2
	}
	return w.http1
}

func (w *forwarder) close() {
	w.http1.CloseIdleConnections()
	w.http2.CloseIdleConnections()
}

// closeWith closes a connection when ctx ends, whether or not it is idle then.
func closeWith(ctx context.Context, conn net.Conn) net.Conn {
	return &boundConn{Conn: conn, release: context.AfterFunc(ctx, func() { _ = conn.Close() })}
}

type boundConn struct {
	net.Conn
	release func() bool
}

func (c *boundConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (c *boundConn) CloseWrite() error { return closeWrite(c.Conn) }

func closeWrite(stream any) error {
	if half, ok := stream.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
