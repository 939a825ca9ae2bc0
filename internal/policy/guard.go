package policy

import (
	"net/netip"

	"github.com/fumehood/fumehood/api"
)

// Dial decides about an address of a destination that was allowed. Dial that
// very address. own are the addresses of this host.
func (n *Network) Dial(to Destination, address netip.Addr, own []netip.Addr) Decision {
	there := Destination{Host{Addr: address.WithZone("").Unmap()}, to.Port}
	if r := n.first(func(r *rule) bool { return r.Action == api.Deny && !r.selective() && r.covers(there) }); r != nil {
		return deniedBy(r)
	}
	if r := n.first(func(r *rule) bool {
		return (r.Action == api.Deny || r.Action == api.Ask) && r.covers(there) && !r.covers(to)
	}); r != nil {
		return Denial(r.label, "%s resolves to %s, which has rules of its own; connect to that address", to.Name, there.Addr)
	}
	verdict := JudgeAddress(address, own...)
	added, _ := n.Added(to.Host)
	named := n.first(func(r *rule) bool {
		// Behind a name, the conditions of a rule for the address would not be applied.
		applies := to.Addr.IsValid() || (!r.selective() && !r.restricts())
		return applies && r.Action != api.Mock && r.permits(there) && r.names(there.Addr)
	})
	mirror := n.isMirror(to) && verdict.Reason != metadata && !address.IsLinkLocalUnicast() &&
		n.first(func(r *rule) bool { return !r.internal && r.Action != api.Mock && n.opens(r, to) }) == nil
	if address.IsValid() && (verdict.Allowed || added == there.Addr || named != nil || mirror) {
		return Decision{Verdict: api.Allow}
	}
	return guarded(to, there.Addr, verdict)
}

// isMirror reports whether the operator's package settings name a destination.
// It may be a private one, for the downloads that its preset allows.
func (n *Network) isMirror(to Destination) bool {
	return n.first(func(r *rule) bool { return r.internal && r.permits(to) }) != nil
}

// opens reports whether a rule lets traffic through. A wildcard does not widen
// the way to a mirror.
func (n *Network) opens(r *rule, to Destination) bool {
	_, exact := r.pattern.Host()
	return r.permits(to) && (exact || r.internal || r.Action == api.Mock || !n.isMirror(to))
}

func guarded(to Destination, address netip.Addr, verdict AddressVerdict) Decision {
	if to.Name != "" {
		return Denial(GuardRule, "%s resolves to %s, %s; an admin can add --add-host %s=%s", to.Name, address, verdict.Reason, to.Name, address)
	}
	return Denial(GuardRule, "it is %s; an admin can add --allow %s", verdict.Reason, to.Entry())
}

// names reports whether the rule lifts the guard from an address that it matches.
// "*" and 0.0.0.0/0 name nothing, and only a metadata address itself names one.
func (r *rule) names(address netip.Addr) bool {
	verdict := JudgeAddress(address)
	return r.pattern.prefix.IsSingleIP() || (r.pattern.isClosed() && !verdict.Allowed && verdict.Reason != metadata)
}

// isClosed reports whether the pattern is a range that holds nothing public.
func (p Pattern) isClosed() bool {
	if p.prefix.IsSingleIP() {
		return !JudgeAddress(p.prefix.Addr()).Allowed
	}
	for _, closed := range closedRanges {
		if closed.prefix.Contains(p.prefix.Addr()) && closed.prefix.Bits() <= p.prefix.Bits() {
			return true
		}
	}
	return false
}
