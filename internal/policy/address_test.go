package policy

import (
	"net/netip"
	"strings"
	"testing"
)

func TestJudgeAddress(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("::ffff:93.184.216.34"), netip.MustParseAddr("2a01:4f8::1")}
	for reason, addresses := range map[string]string{
		"":                            "1.1.1.1 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2606:4700::1111",
		"a loopback address":          "127.0.0.1 127.255.255.254 ::1 ::1%lo",
		"an unspecified address":      "0.0.0.0 0.1.2.3 ::",
		"a private address":           "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fc00::1 fd12::1%eth0",
		"a cloud metadata address":    "169.254.169.254 168.63.129.16 100.100.100.200 fd00:ec2::254",
		"a link-local address":        "169.254.170.2 fe80::1 fe80::1%eth0",
		"a carrier-grade NAT address": "100.64.0.0 100.127.255.255",
		"a multicast address":         "224.0.0.1 239.255.255.250 ff02::1",
		"a tunnel address":            "2002:7f00:1:: 2001:0:1::1 192.88.99.1",
		"a documentation address":     "192.0.2.1 2001:db8::1",
		"a benchmarking address":      "198.19.0.1",
		"a reserved address":          "255.255.255.255 192.0.0.192 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b:1::a00:1 fec0::1 100::1",
		"an address of this host":     "93.184.216.34 2a01:4f8::1",
	} {
		for text := range strings.FieldsSeq(addresses) {
			spellings := []string{text}
			if netip.MustParseAddr(text).Is4() {
				spellings = append(spellings, "::ffff:"+text, "::ffff:"+text+"%eth0", "64:ff9b::"+text)
			}
			for _, spelling := range spellings {
				want := AddressVerdict{Allowed: reason == "", Reason: reason}
				if got := JudgeAddress(netip.MustParseAddr(spelling), own...); got != want {
					t.Errorf("%s: got %+v, want %+v", spelling, got, want)
				}
			}
		}
	}
	if JudgeAddress(netip.Addr{}).Allowed {
		t.Error("the zero address is allowed")
	}
}
