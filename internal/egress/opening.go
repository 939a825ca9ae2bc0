package egress

import (
	"errors"
	"net"
	"os"
	"time"

	"github.com/fumehood/fumehood/api"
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
	return f.awaitEither(server, way), nil
}

// awaitEither tells the protocol by whoever speaks first, and keeps the server
// as the spare.
func (f *flow) awaitEither(server net.Conn, way *route) opening {
	longAgo := time.Unix(1, 0)
	_ = f.conn.SetReadDeadline(time.Time{})
	greeting := make(chan []byte, 1)
	go func() {
		said, _ := firstBytes(server) // its end, too, shows again
		_ = f.conn.SetReadDeadline(longAgo)
		greeting <- said
	}()
	first, _ := firstBytes(f.conn)
	_ = server.SetReadDeadline(longAgo)
	said := <-greeting
	_ = server.SetReadDeadline(time.Time{})
	if len(said) > 0 {
		server = &greeted{Conn: server, greeting: said}
	}
	f.mu.Lock()
	f.heard, f.spare, f.spareWay = true, server, way
	f.mu.Unlock()
	return sniff(f.conn, first)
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
