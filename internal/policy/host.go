package policy

import (
	"net"
	"net/netip"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/net/idna"
)

const (
	maxHostName  = 253
	maxHostLabel = 63
)

// Host is a name or an address, in its one spelling. Exactly one field is set.
type Host struct {
	Name string
	Addr netip.Addr
}

func (h Host) String() string {
	if h.Addr.IsValid() {
		return h.Addr.String()
	}
	return h.Name
}

// Destination is where a connection goes.
type Destination struct {
	Host
	Port uint16
}

func (d Destination) String() string {
	return net.JoinHostPort(d.Host.String(), strconv.Itoa(int(d.Port)))
}

// Entry is the shortest allow entry that covers the destination.
func (d Destination) Entry() string {
	if isWebPort(d.Port) {
		return d.Host.String()
	}
	return d.String()
}

func isWebPort(port uint16) bool { return port == 80 || port == 443 }

// ParseHost refuses whatever two programs might read as different hosts, such
// as 0x7f.1, which is a name to some and an address to others.
func ParseHost(text string) (Host, error) {
	if address, err := netip.ParseAddr(unbracket(text)); err == nil && address.Zone() == "" {
		return Host{Addr: address.Unmap()}, nil
	}
	name := text
	if strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		var err error
		if name, err = idna.Lookup.ToASCII(name); err != nil || !utf8.ValidString(text) {
			return Host{}, invalid("%.80q is not a host name", text)
		}
	}
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	for label := range strings.SplitSeq(name, ".") {
		if len(name) > maxHostName || !isLabel(label) {
			return Host{}, invalid("%.80q is not a host name", text)
		}
	}
	if isNumber(name[strings.LastIndexByte(name, '.')+1:]) {
		return Host{}, invalid("%.80q is neither a name nor an address", text).WithHint("write an address as four decimal numbers, such as 192.0.2.1")
	}
	return Host{Name: name}, nil
}

func unbracket(text string) string {
	if strings.HasPrefix(text, "[") && strings.HasSuffix(text, "]") {
		return text[1 : len(text)-1]
	}
	return text
}

func isLabel(label string) bool {
	return label != "" && len(label) <= maxHostLabel && label[0] != '-' && strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-_") == ""
}

// isNumber reports whether inet_aton(3) would read a label as one.
func isNumber(label string) bool {
	if digits, hex := strings.CutPrefix(label, "0x"); hex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}
