package capture

import (
	"errors"
	"fmt"
	"net/netip"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
)

const (
	loopback = 1 // its index in every namespace
	create   = unix.NLM_F_CREATE | unix.NLM_F_EXCL
)

// routeToLoopback gives the thread's namespace its addresses, and makes every
// other address a local one.
func routeToLoopback() (ipv6 bool, err error) {
	routes, err := openRoutes()
	if err != nil {
		return false, err
	}
	defer unix.Close(routes)
	source := attribute(unix.RTA_PREFSRC, driver.OwnAddress.AsSlice()) // or IPv4 would send from the destination
	if err := tell(routes, raise(loopback), addAddress(loopback, only(driver.OwnAddress)), catchAll(unix.AF_INET, source)); err != nil {
		return false, fmt.Errorf("add routes: %w", err)
	}
	return tryIPv6(tell(routes, addAddress(loopback, only(driver.OwnAddress6)), catchAll(unix.AF_INET6)))
}

// tryIPv6 forgives a kernel that has no IPv6, or has it turned off.
func tryIPv6(err error) (works bool, _ error) {
	if err == nil || errors.Is(err, unix.EOPNOTSUPP) || errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EACCES) {
		return err == nil, nil
	}
	return false, fmt.Errorf("add IPv6 routes: %w", err)
}

func openRoutes() (int, error) {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC, unix.NETLINK_ROUTE)
	return fd, os.NewSyscallError("socket", err)
}

func raise(index int32) []byte {
	return request(unix.RTM_SETLINK, 0, unix.IfInfomsg{Index: index, Flags: unix.IFF_UP, Change: unix.IFF_UP})
}

// addAddress makes one that is usable at once.
func addAddress(index int32, address netip.Prefix) []byte {
	flags := uint32(unix.IFA_F_NODAD)
	if address.IsSingleIP() {
		flags |= unix.IFA_F_NOPREFIXROUTE
	}
	return request(unix.RTM_NEWADDR, create,
		unix.IfAddrmsg{Family: familyOf(address.Addr()), Prefixlen: uint8(address.Bits()), Index: uint32(index)},
		attribute(unix.IFA_LOCAL, address.Addr().AsSlice()), attribute(unix.IFA_FLAGS, native(flags)))
}

// catchAll is in the main table, where any narrower route comes before it.
func catchAll(family uint8, attributes ...[]byte) []byte {
	return request(unix.RTM_NEWROUTE, create,
		unix.RtMsg{Family: family, Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_STATIC, Scope: unix.RT_SCOPE_HOST, Type: unix.RTN_LOCAL},
		append(attributes, attribute(unix.RTA_OIF, native(int32(loopback))))...)
}
