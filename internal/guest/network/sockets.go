package network

import (
	"bufio"
	"encoding/binary"
	"encoding/hex"
	"io"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/wire"
)

// maxTable is some 50,000 sockets.
const maxTable = 8 << 20

// Senders returns the inodes of the sockets that could have sent a packet.
func Senders(packet *wire.Socket) (inodes []string) {
	// search takes any local port if port is negative.
	search := func(table string, port int) {
		for _, suffix := range []string{"", "6"} { // IPv4 may be spoken on an IPv6 socket
			if (suffix == "" && packet.From.Addr().Is6()) || (table == "tcp" && len(inodes) > 0) {
				continue
			}
			readTable(table+suffix, func(local, remote netip.AddrPort, inode string) {
				if (port < 0 || int(local.Port()) == port) && couldSend(table, local.Addr(), remote, packet) && inode != "0" {
					inodes = append(inodes, inode)
				}
			})
		}
	}
	// A raw socket shows its protocol as its port.
	switch packet.Protocol {
	case "tcp", "udp":
		search(packet.Protocol, int(packet.From.Port()))
	case "icmp":
		search("icmp", -1)
		search("raw", map[bool]int{true: unix.IPPROTO_ICMP, false: unix.IPPROTO_ICMPV6}[packet.From.Addr().Is4()])
	default:
		if number, err := strconv.ParseUint(packet.Protocol, 10, 8); err == nil {
			search("raw", int(number))
		}
	}
	return inodes
}

func couldSend(table string, local netip.Addr, remote netip.AddrPort, packet *wire.Socket) bool {
	if table == "tcp" {
		return local == packet.From.Addr() && remote == packet.To
	}
	return (local.IsUnspecified() || local == packet.From.Addr()) &&
		(remote.Addr().IsUnspecified() || remote == packet.To || (table != "udp" && remote.Addr() == packet.To.Addr()))
}

// readTable reads a table of /proc/net, which gVisor has too, unlike sock_diag.
func readTable(name string, each func(local, remote netip.AddrPort, inode string)) {
	file, err := os.Open("/proc/net/" + name)
	if err != nil {
		return
	}
	defer file.Close()
	const localField, remoteField, inodeField = 1, 2, 9
	for lines := bufio.NewScanner(io.LimitReader(file, maxTable)); lines.Scan(); {
		if fields := strings.Fields(lines.Text()); len(fields) > inodeField {
			if local, remote := parseEndpoint(fields[localField]), parseEndpoint(fields[remoteField]); local.IsValid() && remote.IsValid() {
				each(local, remote, fields[inodeField])
			}
		}
	}
}

// parseEndpoint reads "0100007F:0035", where the address is words in the
// processor's byte order.
func parseEndpoint(text string) netip.AddrPort {
	digits, portDigits, _ := strings.Cut(text, ":")
	words, err := hex.DecodeString(digits)
	port, portErr := strconv.ParseUint(portDigits, 16, 16)
	if err != nil || portErr != nil {
		return netip.AddrPort{}
	}
	for word := words; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	address, _ := netip.AddrFromSlice(words)
	return netip.AddrPortFrom(address.Unmap(), uint16(port))
}
