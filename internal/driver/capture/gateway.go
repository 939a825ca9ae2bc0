package capture

import (
	"cmp"
	"fmt"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
)

// end is one of a veth's two.
type end struct {
	// index is clear of the tunnels that some kernels put in every namespace. The
	// two must differ, or the kernel takes up to a second to see the carrier.
	index      int32
	mac        []byte
	ipv4, ipv6 netip.Prefix
}

var (
	gatewayEnd = end{101, []byte{2, 0, 0, 0, 0, 1}, netip.PrefixFrom(driver.Gateway, 30), netip.PrefixFrom(driver.Gateway6, 126)}
	sandboxEnd = end{102, []byte{2, 0, 0, 0, 0, 2}, netip.PrefixFrom(driver.OwnAddress, 30), netip.PrefixFrom(driver.OwnAddress6, 126)}
)

const (
	vethPeer      = 1 // VETH_INFO_PEER
	interfaceName = "eth0"
	// MTU is that of a sandbox's interface.
	MTU = 65520
)

// routeToGateway moves the thread to a new namespace, and makes that the router
// of the one that it was in. Each end knows the other's hardware address, so no
// packet waits for it to be looked up.
func routeToGateway(framed bool) (ipv6 bool, err error) {
	namespace, err := unix.Open("/proc/thread-self/ns/net", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false, os.NewSyscallError("open a network namespace", err)
	}
	defer unix.Close(namespace)
	sandbox, err := openRoutes()
	if err != nil {
		return false, err
	}
	defer unix.Close(sandbox)
	if err := unix.Unshare(unix.CLONE_NEWNET); err != nil {
		return false, os.NewSyscallError("make a network namespace", err)
	}
	gateway, err := openRoutes()
	if err != nil {
		return false, err
	}
	defer unix.Close(gateway)

	if err := tell(gateway, addVeth(namespace)); err != nil {
		return false, fmt.Errorf("add a veth: %w", err)
	}
	// Without these, the kernel would rate-limit refusals and leave a sender
	// waiting. They are this namespace's own, and read-only in some containers.
	for _, setting := range []string{"ipv4/icmp_ratemask", "ipv6/icmp/ratemask"} {
		_ = os.WriteFile("/proc/sys/net/"+setting, []byte("0"), 0)
	}
	_, _ = tell(gateway, gatewayEnd.keepQuiet()), tell(sandbox, sandboxEnd.keepQuiet()) // they fail with no IPv6
	err = cmp.Or(
		tell(gateway, raise(loopback), raise(gatewayEnd.index), gatewayEnd.join(gatewayEnd.ipv4, sandboxEnd.ipv4, sandboxEnd.mac), catchAll(unix.AF_INET)),
		tell(sandbox, raise(sandboxEnd.index)))
	if err != nil {
		return false, fmt.Errorf("add routes: %w", err)
	}
	if framed {
		err = computeChecksums(gateway)
	} else {
		err = sandboxEnd.routeOut(sandbox)
	}
	if err != nil {
		return false, err
	}
	return tryIPv6(tell(gateway, gatewayEnd.join(gatewayEnd.ipv6, sandboxEnd.ipv6, sandboxEnd.mac), catchAll(unix.AF_INET6)))
}

// routeOut gives the sandbox's end its addresses, and the gateway as its router.
func (e end) routeOut(routes int) error {
	if err := tell(routes, e.join(e.ipv4, gatewayEnd.ipv4, gatewayEnd.mac), e.defaultRoute(driver.Gateway)); err != nil {
		return fmt.Errorf("add routes: %w", err)
	}
	_, err := tryIPv6(tell(routes, e.join(e.ipv6, gatewayEnd.ipv6, gatewayEnd.mac), e.defaultRoute(driver.Gateway6)))
	return err
}

func addVeth(sandboxNamespace int) []byte {
	describe := func(e end) []byte {
		return slices.Concat(attribute(unix.IFLA_IFNAME, text(interfaceName)), attribute(unix.IFLA_ADDRESS, e.mac), attribute(unix.IFLA_MTU, native(uint32(MTU))))
	}
	peer := attribute(vethPeer, native(unix.IfInfomsg{Index: sandboxEnd.index}), describe(sandboxEnd),
		attribute(unix.IFLA_NET_NS_FD, native(uint32(sandboxNamespace))))
	return request(unix.RTM_NEWLINK, create, unix.IfInfomsg{Index: gatewayEnd.index}, describe(gatewayEnd),
		nested(unix.IFLA_LINKINFO, attribute(unix.IFLA_INFO_KIND, text("veth")), nested(unix.IFLA_INFO_DATA, peer)))
}

// keepQuiet does without a link-local address, and so without looking for routers.
func (e end) keepQuiet() []byte {
	const none = 1 // IN6_ADDR_GEN_MODE_NONE
	return request(unix.RTM_SETLINK, 0, unix.IfInfomsg{Index: e.index},
		nested(unix.IFLA_AF_SPEC, nested(unix.AF_INET6, attribute(unix.IFLA_INET6_ADDR_GEN_MODE, []byte{none}))))
}

// join gives the end an address and a neighbour.
func (e end) join(own, neighbour netip.Prefix, mac []byte) []byte {
	return append(addAddress(e.index, own), request(unix.RTM_NEWNEIGH, unix.NLM_F_CREATE|unix.NLM_F_REPLACE,
		unix.NdMsg{Family: familyOf(own.Addr()), Ifindex: e.index, State: unix.NUD_PERMANENT},
		attribute(unix.NDA_DST, neighbour.Addr().AsSlice()), attribute(unix.NDA_LLADDR, mac))...)
}

func (e end) defaultRoute(gateway netip.Addr) []byte {
	return request(unix.RTM_NEWROUTE, create,
		unix.RtMsg{Family: familyOf(gateway), Table: unix.RT_TABLE_MAIN, Protocol: unix.RTPROT_STATIC, Type: unix.RTN_UNICAST},
		attribute(unix.RTA_GATEWAY, gateway.AsSlice()), attribute(unix.RTA_OIF, native(e.index)))
}
