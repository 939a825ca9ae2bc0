package policy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// Pattern is a set of hosts, and perhaps a port. The zero value matches nothing.
type Pattern struct {
	Scheme string // of a pasted URL
	Port   uint16 // zero if none was given

	name   string       // "example.com", "*.example.com" or "*"
	prefix netip.Prefix // otherwise
}

// schemePorts are what a pasted URL means without a port. Zero is the web's two.
var schemePorts = map[string]uint16{
	"http": 0, "https": 0, "ws": 0, "wss": 0,
	"ssh": 22, "postgres": 5432, "postgresql": 5432, "mysql": 3306, "redis": 6379, "git": 9418,
}

// ParsePattern reads a host, "*.domain", "*", an address or a CIDR, with or
// without ":PORT". Of a URL it takes the host and the port.
func ParsePattern(text string) (Pattern, error) {
	var p Pattern
	text = strings.TrimSpace(text)
	if scheme, rest, isURL := strings.Cut(text, "://"); isURL {
		if end := strings.IndexAny(rest, `/?#\`); end >= 0 {
			rest = rest[:end]
		}
		// What stands before an @ may be a password, which no error must quote.
		p.Scheme, text = strings.ToLower(scheme), rest[strings.LastIndexByte(rest, '@')+1:]
	}
	hosts := strings.TrimSuffix(text, "/")
	if host, port, err := net.SplitHostPort(hosts); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return Pattern{}, invalid("%.80q has no port from 1 to 65535 after its colon", host) // nor that, which may be one too
		}
		hosts, p.Port = host, uint16(number)
	} else if p.Scheme != "" {
		var known bool
		if p.Port, known = schemePorts[p.Scheme]; !known {
			return Pattern{}, invalid("the usual port of %.20q is not known", p.Scheme).WithHint("write it as HOST:PORT")
		}
	}
	if err := p.setHosts(unbracket(hosts)); err != nil {
		return Pattern{}, err
	}
	return p, nil
}

func (p *Pattern) setHosts(text string) error {
	if text == "*" {
		p.name = text
		return nil
	}
	if first, _, sliced := strings.Cut(text, "/"); sliced {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			if host, err := ParseHost(first); err == nil && host.Name != "" {
				return invalid("%.80q has a path", text).WithHint("write %s, or give a rule of a policy file its paths", host)
			}
			return invalid("%.80q is not a CIDR", text).WithHint("write it as 192.0.2.0/24")
		}
		const mappedBits = 96
		if prefix.Addr().Is4In6() && prefix.Bits() >= mappedBits {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
		}
		p.prefix = prefix.Masked()
		return nil
	}
	domain, wild := strings.CutPrefix(text, "*.")
	host, err := ParseHost(domain)
	switch {
	case strings.Contains(domain, "*") || strings.HasPrefix(domain, ".") || (wild && host.Addr.IsValid()):
		return invalid("%.80q is not a host", text).WithHint("the only wildcards are * and *.example.com")
	case strings.ContainsAny(text, ", "):
		return invalid("%.80q is not a host", text).WithHint("give each host by itself")
	case err != nil:
		return err
	case wild:
		p.name = "*." + host.Name
	case host.Name != "":
		p.name = host.Name
	default:
		p.prefix = netip.PrefixFrom(host.Addr, host.Addr.BitLen())
	}
	return nil
}

// String is the clean spelling, which has no scheme.
func (p Pattern) String() string {
	hosts := p.name
	if p.prefix.IsSingleIP() {
		hosts = p.prefix.Addr().String()
	} else if p.prefix.IsValid() {
		hosts = p.prefix.String()
	}
	if p.Port == 0 {
		return hosts
	}
	return net.JoinHostPort(hosts, strconv.Itoa(int(p.Port)))
}

// Matches leaves the port to its caller. "*.example.com" matches names at any
// depth beneath example.com, and not that name itself.
func (p Pattern) Matches(host Host) bool {
	if suffix, wild := strings.CutPrefix(p.name, "*"); wild {
		return strings.HasSuffix(host.Name, suffix)
	}
	if host.Addr.IsValid() {
		return p.prefix.Contains(host.Addr) || p.prefix.Contains(destination(host.Addr))
	}
	return p.name != "" && p.name == host.Name
}

// Host returns the pattern's host, if it has only one.
func (p Pattern) Host() (Host, bool) {
	if p.prefix.IsValid() {
		return Host{Addr: p.prefix.Addr()}, p.prefix.IsSingleIP()
	}
	return Host{Name: p.name}, p.name != "" && p.name[0] != '*'
}

// Everything reports whether the pattern is "*", or all of IPv4 or IPv6.
func (p Pattern) Everything() bool { return p.name == "*" || p.prefix.Bits() == 0 }

// includes reports whether p matches every host that other does.
func (p Pattern) includes(other Pattern) bool {
	if p.name == "*" || other.name != "" {
		return p.Matches(Host{Name: other.name}) // a wildcard's own star passes for a label
	}
	return p.prefix.Contains(other.prefix.Addr()) && p.prefix.Bits() <= other.prefix.Bits()
}
