package policy

import (
	"net/netip"
	"slices"
)

// AddressVerdict says whether the daemon may connect to an address for a caller
// who is no admin. The zero value refuses.
type AddressVerdict struct {
	Allowed bool
	Reason  string // what a refused address is, such as "a private address"
}

const metadata = "a cloud metadata address"

// closedRanges are the addresses that are not the public internet's. The first
// match gives the reason.
var closedRanges = []struct {
	prefix netip.Prefix
	reason string
}{
	{netip.MustParsePrefix("169.254.169.254/32"), metadata},
	{netip.MustParsePrefix("168.63.129.16/32"), metadata}, // Azure's, in public space
	{netip.MustParsePrefix("100.100.100.200/32"), metadata},
	{netip.MustParsePrefix("fd00:ec2::254/128"), metadata},

	{netip.MustParsePrefix("0.0.0.0/8"), "an unspecified address"}, // reaches this host
	{netip.MustParsePrefix("10.0.0.0/8"), "a private address"},
	{netip.MustParsePrefix("100.64.0.0/10"), "a carrier-grade NAT address"},
	{netip.MustParsePrefix("127.0.0.0/8"), "a loopback address"},
	{netip.MustParsePrefix("169.254.0.0/16"), "a link-local address"},
	{netip.MustParsePrefix("172.16.0.0/12"), "a private address"},
	{netip.MustParsePrefix("192.0.0.0/24"), "a reserved address"},
	{netip.MustParsePrefix("192.0.2.0/24"), "a documentation address"},
	{netip.MustParsePrefix("192.88.99.0/24"), "a tunnel address"},
	{netip.MustParsePrefix("192.168.0.0/16"), "a private address"},
	{netip.MustParsePrefix("198.18.0.0/15"), "a benchmarking address"},
	{netip.MustParsePrefix("198.51.100.0/24"), "a documentation address"},
	{netip.MustParsePrefix("203.0.113.0/24"), "a documentation address"},
	{netip.MustParsePrefix("224.0.0.0/4"), "a multicast address"},
	{netip.MustParsePrefix("240.0.0.0/4"), "a reserved address"}, // and broadcast

	{netip.MustParsePrefix("::/128"), "an unspecified address"},
	{netip.MustParsePrefix("::1/128"), "a loopback address"},
	{netip.MustParsePrefix("2001::/32"), "a tunnel address"}, // Teredo, to any IPv4 address
	{netip.MustParsePrefix("2001::/23"), "a reserved address"},
	{netip.MustParsePrefix("2001:db8::/32"), "a documentation address"},
	{netip.MustParsePrefix("2002::/16"), "a tunnel address"}, // 6to4, likewise
	{netip.MustParsePrefix("3fff::/20"), "a documentation address"},
	{netip.MustParsePrefix("fc00::/7"), "a private address"},
	{netip.MustParsePrefix("fe80::/10"), "a link-local address"},
	{netip.MustParsePrefix("ff00::/8"), "a multicast address"},
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
)

// JudgeAddress allows the public internet, except for own, the addresses of
// this host. Judge the address that a name resolved to, and dial that address.
func JudgeAddress(address netip.Addr, own ...netip.Addr) AddressVerdict {
	if !address.IsValid() {
		return AddressVerdict{Reason: "not an address"}
	}
	address = destination(address)
	for _, closed := range closedRanges {
		if closed.prefix.Contains(address) {
			return AddressVerdict{Reason: closed.reason}
		}
	}
	if address.Is6() && !globalIPv6.Contains(address) {
		return AddressVerdict{Reason: "a reserved address"}
	}
	if slices.ContainsFunc(own, func(a netip.Addr) bool { return destination(a) == address }) {
		return AddressVerdict{Reason: "an address of this host"}
	}
	return AddressVerdict{Allowed: true}
}

// destination undoes the spellings that hide an address from a prefix: a zone,
// and an IPv4 address carried in an IPv6 one.
func destination(address netip.Addr) netip.Addr {
	address = address.WithZone("").Unmap()
	if nat64.Contains(address) {
		bytes := address.As16()
		return netip.AddrFrom4([4]byte(bytes[12:]))
	}
	return address
}
