package capture

import (
	"net/netip"
	"slices"
	"sync"

	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
)

type variant struct {
	routed bool
	ipv6   bool
}

var rulesets = map[variant]func() []byte{}

func init() {
	for _, v := range []variant{{false, false}, {false, true}, {true, false}, {true, true}} {
		rulesets[v] = sync.OnceValue(v.ruleset)
	}
}

const (
	tableName = "fumehood"
	// A flood of refused packets is told of only in part.
	refusalsPerSecond = 100
	refusalsBurst     = 200
)

type match = []expr.Any

// ruleset is, in the words of nft(8):
//
//	chain inside  { ip daddr 127.0.0.0/8 accept; ... }
//	chain capture { hook prerouting; jump inside; tcp tproxy to :61953 accept; udp dport 53 tproxy to GATEWAY accept }
//	chain refuse  { hook output; tcp accept; udp dport 53 accept; jump inside; limit log; reject }
func (v variant) ruleset() []byte {
	// At the output hook, even a send that expects no reply fails. A gateway sees
	// the sandbox's packets only as they come in.
	refuseAt := uint32(unix.NF_INET_LOCAL_OUT)
	if v.routed {
		refuseAt = unix.NF_INET_LOCAL_IN
	}
	var (
		accept      = match{&expr.Verdict{Kind: expr.VerdictAccept}}
		spareInside = match{&expr.Verdict{Kind: expr.VerdictJump, Chain: "inside"}}
		isTCP       = meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP)
		isQuery     = append(meta(expr.MetaKeyL4PROTO, unix.IPPROTO_UDP), payload(expr.PayloadBaseTransportHeader, 2, bigEndian(uint16(dnsPort)))...)
	)
	batch := [][]byte{
		request(unix.NFNL_MSG_BATCH_BEGIN, 0, netfilterHeader(unix.AF_UNSPEC, unix.NFNL_SUBSYS_NFTABLES)),
		change(unix.NFT_MSG_NEWTABLE, attribute(unix.NFTA_TABLE_NAME, text(tableName))),
		chain("inside"), chain("capture", hook(unix.NF_INET_PRE_ROUTING)), chain("refuse", hook(refuseAt)),
	}
	for _, prefix := range inside {
		batch = append(batch, rule("inside", isTo(prefix), accept))
	}
	batch = append(batch,
		rule("capture", spareInside),
		rule("capture", isTCP, toListener(), accept),
		rule("capture", isQuery, toNameServer(driver.Gateway), accept))
	if v.ipv6 {
		batch = append(batch, rule("capture", isQuery, toNameServer(driver.Gateway6), accept))
	}
	return slices.Concat(append(batch,
		rule("refuse", isTCP, accept),
		rule("refuse", isQuery, accept),
		rule("refuse", spareInside),
		rule("refuse", match{
			&expr.Limit{Type: expr.LimitTypePkts, Rate: refusalsPerSecond, Unit: expr.LimitTimeSecond, Burst: refusalsBurst},
			&expr.Log{Key: 1 << unix.NFTA_LOG_GROUP, Group: logGroup},
		}),
		rule("refuse", match{&expr.Reject{Type: unix.NFT_REJECT_ICMPX_UNREACH, Code: unix.NFT_REJECT_ICMPX_PORT_UNREACH}}),
		request(unix.NFNL_MSG_BATCH_END, 0, netfilterHeader(unix.AF_UNSPEC, unix.NFNL_SUBSYS_NFTABLES)),
	)...)
}

func meta(key expr.MetaKey, value byte) match {
	return match{&expr.Meta{Key: key, Register: 1}, &expr.Cmp{Register: 1, Data: []byte{value}}}
}

func payload(base expr.PayloadBase, offset uint32, value []byte) match {
	return match{&expr.Payload{DestRegister: 1, Base: base, Offset: offset, Len: uint32(len(value))}, &expr.Cmp{Register: 1, Data: value}}
}

// isTo takes a prefix of whole bytes.
func isTo(prefix netip.Prefix) match {
	offset := uint32(ipv4Destination)
	if prefix.Addr().Is6() {
		offset = ipv6Destination
	}
	return append(meta(expr.MetaKeyNFPROTO, familyOf(prefix.Addr())),
		payload(expr.PayloadBaseNetworkHeader, offset, prefix.Addr().AsSlice()[:prefix.Bits()/8])...)
}

func toListener() match {
	return match{&expr.Immediate{Register: 1, Data: bigEndian(uint16(listenerPort))}, &expr.TProxy{RegPort: 1}}
}

// toNameServer passes over packets of the other family.
func toNameServer(address netip.Addr) match {
	return match{
		&expr.Immediate{Register: 1, Data: address.AsSlice()}, &expr.Immediate{Register: 2, Data: bigEndian(uint16(dnsPort))},
		&expr.TProxy{Family: familyOf(address), RegAddr: 1, RegPort: 2},
	}
}

func netfilterHeader(family uint8, resource uint16) []byte {
	return append([]byte{family, unix.NFNETLINK_V0}, bigEndian(resource)...)
}

func change(kind uint16, attributes ...[]byte) []byte {
	return request(unix.NFNL_SUBSYS_NFTABLES<<8|kind, unix.NLM_F_CREATE|unix.NLM_F_APPEND, netfilterHeader(unix.NFPROTO_INET, 0), attributes...)
}

func chain(name string, hook ...[]byte) []byte {
	return change(unix.NFT_MSG_NEWCHAIN, attribute(unix.NFTA_CHAIN_TABLE, text(tableName)), attribute(unix.NFTA_CHAIN_NAME, text(name)), slices.Concat(hook...))
}

func hook(number uint32) []byte {
	return nested(unix.NFTA_CHAIN_HOOK, attribute(unix.NFTA_HOOK_HOOKNUM, bigEndian(number)), attribute(unix.NFTA_HOOK_PRIORITY, bigEndian(int32(0))))
}

func rule(chain string, parts ...match) []byte {
	var list [][]byte
	for _, e := range slices.Concat(parts...) {
		list = append(list, nested(unix.NFTA_LIST_ELEM, must(expr.Marshal(unix.NFPROTO_INET, e))))
	}
	return change(unix.NFT_MSG_NEWRULE, attribute(unix.NFTA_RULE_TABLE, text(tableName)), attribute(unix.NFTA_RULE_CHAIN, text(chain)),
		nested(unix.NFTA_RULE_EXPRESSIONS, list...))
}
