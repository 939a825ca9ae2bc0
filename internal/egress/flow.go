package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/policy"
)

// How long a client has to speak first. In some protocols the server does.
const (
	// beforeDialing then lets the server try, while the client still may.
	beforeDialing = 20 * time.Millisecond
	// beforeRefusing and beforeAsking then take it for plain TCP.
	beforeRefusing = 250 * time.Millisecond
	beforeAsking   = time.Second
	// beforeHTTP is for where nothing else may pass. Clients connect ahead of need.
	beforeHTTP = 10 * time.Second
)

// flow is one TCP connection out of a sandbox.
type flow struct {
	*activity
	gateway *Gateway
	conn    driver.Stream
	known   bool // its destination is no stale stand-in

	// Set before it is handed to the HTTP server.
	overTLS bool
	refused *refusal // the answer to any request

	mu        sync.Mutex
	spare     net.Conn // dialled before the client spoke
	spareWay  *route
	forwarder *forwarder
}

func (l *link) newFlow(conn driver.Stream, from, to netip.AddrPort) *flow {
	destination, known := l.gateway.destination(to)
	return &flow{gateway: l.gateway, conn: conn, known: known, activity: &activity{link: l, source: l.newSource("tcp", from, to, conn), to: destination}}
}

func (f *flow) serve(overflow bool) {
	l, source := f.link, f.source
	defer source.decided()
	defer f.conn.Close()
	if f.to.Port == dnsPort {
		defer context.AfterFunc(l.ctx, func() { _ = f.conn.Close() })()
		l.serveDNS(f.conn, source)
		return
	}
	f.activity = l.begin(l.ctx, source, api.NetworkEvent{Kind: api.Connection, Protocol: string(plainTCP)}, f.to)
	defer f.end()
	defer f.hangUp()
	defer context.AfterFunc(f.ctx, func() { reset(f.conn) })()
	go source.job() // while its socket is still there

	rules := f.gateway.rules.Load()
	d := f.decide(rules)
	if overflow {
		d = policy.Denial(fmt.Sprintf("connections=%d", api.MaxConnections), "keep fewer connections open at once")
	}
	if d.Denied() {
		refused := f.deny(f.to.String(), d)
		f.turnAway(f.listen(beforeRefusing), refused)
		return
	}
	f.pass(d)
	o, refused := f.open(rules, d)
	f.note(func(e *api.NetworkEvent) { e.Protocol = string(o.protocol) })
	if refused == nil {
		refused = f.carry(o)
	}
	if refused != nil {
		f.turnAway(o, refused)
	}
}

// decide adds to the policy's decision what secrets and a recording need.
func (f *flow) decide(r *rules) policy.Decision {
	if !f.known {
		return policy.Denial(policy.DefaultRule, "that address stands for no name; look the name up again")
	}
	d, secrets := r.Connect(f.to), f.gateway.secrets(r)
	d.OnlyHTTP = d.OnlyHTTP || secrets.Exclusive(f.to)
	d.OpenTLS = d.OpenTLS || d.OnlyHTTP || f.gateway.sandbox.Record || secrets.Opens(f.to)
	return d
}

// listen takes a client that says nothing in time for plain TCP.
func (f *flow) listen(patience time.Duration) opening {
	_ = f.conn.SetReadDeadline(time.Now().Add(patience))
	first, _ := firstBytes(f.conn) // a failure shows again at the next use
	return sniff(f.conn, first)
}

// open finds out which protocol an allowed connection speaks.
func (f *flow) open(r *rules, d policy.Decision) (opening, *refusal) {
	switch {
	case d.OnlyHTTP:
		return f.listen(beforeHTTP), nil
	case d.Verdict == api.Ask || len(d.Rates) > 0: // the server must not hear of it yet
		return f.listen(beforeAsking), nil
	}
	_ = f.conn.SetReadDeadline(time.Now().Add(beforeDialing))
	first, err := firstBytes(f.conn)
	if !errors.Is(err, os.ErrDeadlineExceeded) {
		return sniff(f.conn, first), nil
	}
	way, denied, err := f.gateway.route(f.ctx, r, f.to, "https")
	if denied != nil {
		refused := f.deny(f.to.String(), *denied)
		return f.listen(beforeRefusing), refused
	}
	f.source.decided()
	var server net.Conn
	if err == nil {
		server, err = f.dial(f.ctx, way)
	}
	if err != nil { // it is tried again, and told, when the protocol is known
		return f.listen(beforeRefusing), nil //nolint:nilerr // see above
	}
	first, f.spare = f.awaitEither(server)
	f.spareWay = way
	return sniff(f.conn, first), nil
}

// awaitEither returns the client's first bytes, if it speaks before the server.
func (f *flow) awaitEither(server net.Conn) (first []byte, _ net.Conn) {
	longAgo := time.Unix(1, 0)
	_ = f.conn.SetReadDeadline(time.Time{})
	greeting := make(chan []byte, 1)
	go func() {
		said, _ := firstBytes(server) // its end, too, shows again
		_ = f.conn.SetReadDeadline(longAgo)
		greeting <- said
	}()
	first, _ = firstBytes(f.conn)
	_ = server.SetReadDeadline(longAgo)
	said := <-greeting
	_ = server.SetReadDeadline(time.Time{})
	if len(said) > 0 {
		server = &greeted{Conn: server, greeting: said}
	}
	return first, server
}

// greeted is a server that has spoken first.
type greeted struct {
	net.Conn
	greeting []byte
}

func (s *greeted) Read(data []byte) (int, error) {
	if len(s.greeting) == 0 {
		return s.Conn.Read(data)
	}
	n := copy(data, s.greeting)
	s.greeting = s.greeting[n:]
	return n, nil
}

// takeSpare returns the connection that open made, once, if it went the same way.
func (f *flow) takeSpare(way *route) net.Conn {
	f.mu.Lock()
	defer f.mu.Unlock()
	spare := f.spare
	if spare == nil || !f.spareWay.same(way) {
		return nil
	}
	f.spare = nil
	return spare
}

// carry serves a connection, or returns why it is refused after all.
func (f *flow) carry(o opening) *refusal {
	rules := f.gateway.rules.Load() // the client may have waited a long time
	d := f.decide(rules)
	if !d.Denied() && o.protocol == sealedTLS {
		d = f.checkName(rules, d, o.serverName, "its TLS name")
	}
	switch {
	case d.Denied():
	case o.err != nil:
		d = policy.Denial(nameRule, "it began as TLS, and its hello could not be read: %v", o.err)
	case o.protocol == plainHTTP:
		f.pass(policy.Decision{Verdict: api.Allow, Rule: d.Rule})
		f.serveHTTP(f.client(o))
		return nil
	case o.protocol == sealedTLS && d.OpenTLS:
		f.pass(policy.Decision{Verdict: api.Allow, Rule: d.Rule})
		f.openTLS(o)
		return nil
	case d.OnlyHTTP && len(o.bytes) == 0 && f.source.left():
		return nil // it only checked that it could connect
	case d.OnlyHTTP && f.gateway.sandbox.Replay:
		d = policy.Denial(policy.ReplayRule, "a replay has only HTTP requests, and makes no connection")
	case d.OnlyHTTP:
		d = policy.Denial("http-only", "the host's rules need to see HTTP requests, and this is another protocol; give those rules their ports")
	default:
		return f.tunnel(rules, d, o)
	}
	return f.deny(f.to.String(), d)
}

const nameRule = "name-mismatch"

// checkName keeps a client from asking one host's server for another host, which
// it may well serve too.
func (f *flow) checkName(r *rules, d policy.Decision, name, what string) policy.Decision {
	named, err := policy.ParseHost(name)
	switch {
	case name == "" || named == f.to.Host:
		return d
	case err == nil && f.to.Addr.IsValid() && !r.Restricts(named, f.to) && !f.gateway.secrets(r).Exclusive(policy.Destination{Host: named, Port: f.to.Port}):
		return d // an address was allowed whole
	}
	return policy.Denial(nameRule, "%s is %.255q, but it connected to %s; connect to that name", what, name, f.to.Host)
}

func (f *flow) client(o opening) *client { return &client{Conn: f.conn, flow: f, unread: o.bytes} }

func (f *flow) openTLS(o opening) {
	f.overTLS = true
	f.note(func(e *api.NetworkEvent) { e.Protocol = string(openedTLS) })
	conn := tls.Server(f.client(o), &tls.Config{
		NextProtos: []string{"h2", "http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
			ca, err := f.gateway.openAuthority()
			if err != nil {
				return nil, err
			}
			if named, err := policy.ParseHost(o.serverName); err == nil {
				return ca.Certificate(named)
			}
			return ca.Certificate(f.to.Host)
		},
	})
	ctx, cancel := context.WithTimeout(f.ctx, helloPatience)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		f.fail("TLS with the sandbox: " + err.Error())
		if remote, ok := errors.AsType[*net.OpError](err); ok && remote.Op == "remote error" {
			f.deny(f.to.String(), policy.Denial("opened-tls", "TLS to this host is opened, and the program does not trust the sandbox's CA; point it at %s", posted(rootsPost)))
		}
		return
	}
	f.serveHTTP(conn)
}

// accessDenied is the fatal TLS alert of that name.
var accessDenied = []byte{0x15, 3, 3, 0, 2, 2, 49}

// turnAway tells a client of a denial as well as its protocol allows.
func (f *flow) turnAway(o opening, refused *refusal) {
	f.note(func(e *api.NetworkEvent) { e.Protocol = string(o.protocol) })
	_ = f.conn.SetDeadline(time.Now().Add(helloPatience))
	switch o.protocol {
	case plainHTTP:
		f.refused = refused
		defer time.AfterFunc(helloPatience, func() { f.cancel(nil) }).Stop()
		f.serveHTTP(f.client(o))
	case sealedTLS:
		_, _ = f.conn.Write(accessDenied) // it may have left
	default:
		reset(f.conn)
	}
}

// hangUp closes the flow's connections to its server.
func (f *flow) hangUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.spare != nil {
		_ = f.spare.Close()
	}
	if f.forwarder != nil {
		f.forwarder.close()
	}
}

// reset closes a connection so that its peer cannot take that for a proper end.
func reset(conn io.Closer) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // it may be closed already
	}
	_ = conn.Close()
}
