// Package capture turns all that a sandbox sends to the outside into events on a
// few sockets. The namespace that they are in has no interface that leads to
// the host, so a fault in the rules loses traffic and never lets it out.
//
// The keeper makes the sockets and holds them. The daemon reads its copies
// through a [Tap].
package capture

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/thread"
)

// Wiring is how a sandbox's packets reach the rules.
type Wiring string

const (
	// Direct is for programs that use the host's own stack. The rules are in
	// their namespace, and packets never leave its loopback interface.
	Direct Wiring = "direct"
	// Routed is for a kernel with a stack of its own. Its namespace gets one end
	// of a veth, and the rules are in a gateway namespace at the other.
	Routed Wiring = "routed"
	// Framed is Routed for a virtual machine. Its namespace's end has no address,
	// and serves only to pass [Frames].
	Framed Wiring = "framed"
)

// Modules names what a wiring needs of the kernel.
func (w Wiring) Modules() string {
	const always = "nf_tables nft_tproxy nft_reject_inet nft_log nft_limit nfnetlink_log"
	if w != Direct {
		return always + " veth"
	}
	return always
}

// Sockets are where a sandbox's traffic arrives, in the order below. They keep
// its rules, and any gateway, in being.
type Sockets []*os.File

const (
	refusalsSocket = iota // first, so that it can be closed apart
	listenerSocket
	queriesSocket
	queries6Socket // only with IPv6
)

const (
	// listenerPort is above those that Linux gives to clients.
	listenerPort = 61953
	dnsPort      = 53
	// backlog is how many connections can wait for a daemon.
	backlog = 1024
)

// Close may wait for the kernel for tens of milliseconds.
func (s Sockets) Close() {
	for _, socket := range s {
		_ = socket.Close()
	}
}

// Install captures the traffic of a new network namespace.
func Install(namespace *os.File, wiring Wiring) (sockets Sockets, err error) {
	err = thread.Throwaway(func() error {
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("enter a network namespace", err)
		}
		return sockets.install(wiring)
	})
	if err != nil {
		sockets.Close()
		return nil, err
	}
	return sockets, nil
}

// Probe finds out whether a wiring works here, on a namespace made for that.
func Probe(wiring Wiring) error {
	var sockets Sockets
	err := thread.Throwaway(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
			return os.NewSyscallError("make a network namespace", err)
		}
		return sockets.install(wiring)
	})
	go sockets.Close()
	return err
}

// install starts in the sandbox's namespace, and may leave the thread in another.
func (s *Sockets) install(wiring Wiring) error {
	connect := routeToLoopback
	if wiring != Direct {
		connect = func() (bool, error) { return routeToGateway(wiring == Framed) }
	}
	ipv6, err := connect()
	if err != nil {
		return err
	}
	// One socket both sends the rules and hears of refusals, since closing a
	// spare one would wait for the kernel.
	netfilter, err := s.open(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER)
	if err != nil {
		return err
	}
	if err := errors.Join(s.listen(ipv6), s.takeQueries(driver.Gateway)); err != nil {
		return err
	}
	if ipv6 {
		if err := s.takeQueries(driver.Gateway6); err != nil {
			return err
		}
	}
	if err := tell(netfilter, rulesets[variant{wiring != Direct, ipv6}]()); err != nil {
		return fmt.Errorf("add the nftables rules: %w", err)
	}
	if err := tell(netfilter, subscription()); err != nil {
		return fmt.Errorf("listen for refused packets: %w", err)
	}
	return nil
}

// open leaves the socket blocking, which keeps it out of the keeper's poller.
func (s *Sockets) open(family, kind, protocol int) (int, error) {
	fd, err := unix.Socket(family, kind|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	*s = append(*s, os.NewFile(uintptr(fd), "capture"))
	return fd, nil
}

type option struct{ level, name, value int }

// bind opens a socket that takes packets for any address, and can send from any.
func (s *Sockets) bind(kind int, address netip.AddrPort, options ...option) (int, error) {
	fd, err := s.open(int(familyOf(address.Addr())), kind, 0)
	if err != nil {
		return 0, err
	}
	for _, o := range append(options, option{unix.SOL_IP, unix.IP_TRANSPARENT, 1}) {
		if err := unix.SetsockoptInt(fd, o.level, o.name, o.value); err != nil {
			return 0, os.NewSyscallError("setsockopt", err)
		}
	}
	return fd, os.NewSyscallError("bind", unix.Bind(fd, toSockaddr(address)))
}

func (s *Sockets) listen(ipv6 bool) error {
	address, options := netip.IPv4Unspecified(), []option(nil)
	if ipv6 {
		address, options = netip.IPv6Unspecified(), []option{{unix.SOL_IPV6, unix.IPV6_V6ONLY, 0}}
	}
	fd, err := s.bind(unix.SOCK_STREAM, netip.AddrPortFrom(address, listenerPort), options...)
	if err != nil {
		return err
	}
	return os.NewSyscallError("listen", unix.Listen(fd, backlog))
}

// takeQueries must use port 53, which replies have to come from. On the
// gateway's address alone, it leaves that port to a name server inside.
func (s *Sockets) takeQueries(gateway netip.Addr) error {
	destination := option{unix.SOL_IP, unix.IP_RECVORIGDSTADDR, 1}
	if gateway.Is6() {
		destination = option{unix.SOL_IPV6, unix.IPV6_RECVORIGDSTADDR, 1}
	}
	_, err := s.bind(unix.SOCK_DGRAM, netip.AddrPortFrom(gateway, dnsPort), destination, option{unix.SOL_SOCKET, unix.SO_REUSEADDR, 1})
	return err
}
