package capture

import (
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
)

// inside are the destinations that are the sandbox itself.
var inside = []netip.Prefix{
	netip.MustParsePrefix("127.0.0.0/8"), only(driver.OwnAddress), only(netip.IPv6Loopback()), only(driver.OwnAddress6),
}

// IsInside reports whether an address is the sandbox's own.
func IsInside(address netip.Addr) bool {
	return slices.ContainsFunc(inside, func(p netip.Prefix) bool { return p.Contains(address) })
}

func only(address netip.Addr) netip.Prefix { return netip.PrefixFrom(address, address.BitLen()) }

// familyOf is also the address's family in netfilter, which has the same numbers.
func familyOf(address netip.Addr) uint8 {
	if address.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

func toSockaddr(address netip.AddrPort) unix.Sockaddr {
	if address.Addr().Is4() {
		return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
	}
	return &unix.SockaddrInet6{Addr: address.Addr().As16(), Port: int(address.Port())}
}

func fromSockaddr(address unix.Sockaddr) netip.AddrPort {
	switch a := address.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}
