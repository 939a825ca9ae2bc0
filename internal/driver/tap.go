package driver

import (
	"net"
	"net/netip"
)

// Addresses that a proxied sandbox sees. They are from a range that is set aside
// for benchmarks, so they hide no real host.
var (
	// StandIns are the answers to look-ups. Each stands for a name.
	StandIns = netip.MustParsePrefix("198.18.0.0/16")
	// Gateway is the name server in resolv.conf, and the router where there is one.
	Gateway = netip.MustParseAddr("198.19.0.1")
	// OwnAddress is the sandbox's. What it sends there, or to loopback, stays inside.
	OwnAddress = netip.MustParseAddr("198.19.0.2")

	// Gateway6 and OwnAddress6 are the same for IPv6, from a unique local range.
	Gateway6    = netip.MustParseAddr("fd66:756d:6568::1")
	OwnAddress6 = netip.MustParseAddr("fd66:756d:6568::2")
)

// Tap is where all that a proxied sandbox sends to the outside arrives. It is
// the only way out, so while no daemon serves it nothing leaves.
type Tap interface {
	// Serve starts to hand over what arrives, and returns.
	Serve(Traffic)
	// Flush returns once all that the sandbox has sent was handed over. It is
	// cheap enough for every command.
	Flush()
	// Close ends this daemon's use of the tap. Nothing is handed over afterwards.
	Close()
}

// Traffic takes what arrives at a [Tap]. Its methods must not block. Addresses
// are as the sandbox sees them, and never IPv4 within IPv6.
type Traffic interface {
	// Connection is a TCP connection, which the callee closes.
	Connection(conn Stream, from, to netip.AddrPort)
	// Query is a UDP datagram to port 53 of any address. The callee keeps message.
	Query(message []byte, from, to netip.AddrPort, reply func([]byte))
	// Refused is any other packet, which has already been turned down. Protocol
	// is "udp", "icmp" or a number, and only "udp" has ports.
	Refused(protocol string, from, to netip.AddrPort)
}

// Stream is a connection whose two directions end apart.
type Stream interface {
	net.Conn
	CloseWrite() error
}
