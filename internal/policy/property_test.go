package policy

import (
	"flag"
	"net/netip"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fumehood/fumehood/api"
)

func TestMain(m *testing.M) {
	_, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "3000") // the command line may say otherwise
	os.Exit(m.Run())
}

// The worlds are small, so that rules and questions often meet.
var (
	someAddress = rapid.Map(rapid.SampledFrom([]string{"8.8.8.8", "8.8.9.9", "10.0.0.1", "169.254.169.254", "::1", "2600::1"}), netip.MustParseAddr)
	someMethod  = rapid.SampledFrom([]string{"GET", "HEAD", "POST"})
	somePort    = rapid.SampledFrom([]int{22, 80, 443})
)

func someRule(actions ...api.Verdict) *rapid.Generator[api.Rule] {
	return rapid.Custom(func(t *rapid.T) api.Rule {
		rule := api.Rule{
			Action: rapid.SampledFrom(actions).Draw(t, "action"),
			Host: rapid.SampledFrom([]string{
				"*", "*.test", "*.a.test", "a.test", "x.a.test", "mirror.test", "@pip", "0.0.0.0/0", "8.8.8.0/24", "10.0.0.0/8", "10.0.0.1", "::/0",
			}).Draw(t, "host"),
			Ports:   rapid.SliceOfN(somePort, 0, 1).Draw(t, "ports"),
			Methods: rapid.SliceOfN(someMethod, 0, 1).Draw(t, "methods"),
			Paths:   rapid.SliceOfN(rapid.SampledFrom([]string{"/", "/a", "/a/*"}), 0, 1).Draw(t, "paths"),
		}
		if IsPreset(rule.Host) {
			rule.Ports = nil
		}
		return rule
	})
}

func somePolicy(t *rapid.T, label string) api.NetworkPolicy {
	return api.NetworkPolicy{
		Mode:         rapid.SampledFrom([]api.NetworkMode{api.NetworkProxy, api.NetworkOpen}).Draw(t, label+" mode"),
		NetworkRules: api.NetworkRules{Rules: rapid.SliceOfN(someRule(api.Allow, api.Allow, api.Deny, api.Ask, api.Mock), 0, 5).Draw(t, label)},
	}
}

// attempt is all that a sandbox may try about one destination.
type attempt struct {
	To      Destination
	Address netip.Addr // that it resolves to
	Request Request
}

func someAttempt(t *rapid.T) attempt {
	a := attempt{Address: someAddress.Draw(t, "address"), Request: Request{
		Method: someMethod.Draw(t, "method"), Uploads: rapid.Bool().Draw(t, "uploads"),
		Path: rapid.SampledFrom([]string{"/", "/a", "/A", "/a/b", "/a/../b"}).Draw(t, "path"),
	}}
	a.To.Port = uint16(somePort.Draw(t, "port"))
	if a.To.Name = rapid.SampledFrom([]string{"", "a.test", "x.a.test", "mirror.test", "other"}).Draw(t, "name"); a.To.Name == "" {
		a.To.Addr = a.Address
	}
	return a
}

// reach says, for a look-up, a tunnel and a request, how far each gets: 0 is
// nowhere, 1 is to a person, and 2 is outside.
func (a attempt) reach(n *Network) [3]int {
	far := func(d Decision) int { return map[api.Verdict]int{api.Ask: 1, api.Allow: 2}[d.Verdict] }
	reach := [3]int{far(n.Lookup(a.To.Host))}
	connection, request := n.Connect(a.To), n.Request(a.To, a.Request)
	if dial := n.Dial(a.To, a.Address, nil); connection.Denied() || dial.Denied() {
		return reach
	}
	if !connection.OnlyHTTP {
		reach[1] = far(connection)
	}
	if request.Response == nil {
		reach[2] = far(request)
	}
	return reach
}

func networkWith(own, floor api.NetworkPolicy) *Network {
	return NewNetwork(own, floor, testPresets, false)
}

func TestAnEmptyPolicyAllowsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := someAttempt(t)
		if name, err := ParseHost(rapid.StringMatching(`[a-z0-9.]{0,12}`).Draw(t, "any name")); err == nil {
			a.To = Destination{name, rapid.Uint16().Draw(t, "any port")}
		}
		for _, n := range []*Network{new(Network), networkWith(api.NetworkPolicy{Mode: api.NetworkProxy}, api.NetworkPolicy{})} {
			for _, d := range []Decision{n.Lookup(a.To.Host), n.Connect(a.To), n.Request(a.To, a.Request)} {
				if !d.Denied() || d.Hint == "" {
					t.Fatalf("got %+v", d)
				}
			}
		}
	})
}

func TestAddingADenyNeverAllowsMore(t *testing.T) {
	narrowed := 0
	rapid.Check(t, func(t *rapid.T) {
		network, a := somePolicy(t, "rules"), someAttempt(t)
		before := a.reach(networkWith(network, api.NetworkPolicy{}))
		network.Rules = slices.Insert(network.Rules, rapid.IntRange(0, len(network.Rules)).Draw(t, "place"), someRule(api.Deny).Draw(t, "deny"))
		after := a.reach(networkWith(network, api.NetworkPolicy{}))
		if after[0] > before[0] || after[1] > before[1] || after[2] > before[2] {
			t.Fatalf("reach went from %v to %v", before, after)
		}
		if after != before {
			narrowed++
		}
	})
	if narrowed == 0 {
		t.Error("no deny ever mattered")
	}
}

func TestATunnelIsNeverWiderThanTheRequestsInIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if reach := someAttempt(t).reach(networkWith(somePolicy(t, "rules"), api.NetworkPolicy{})); reach[1] > reach[2] {
			t.Fatalf("got %v", reach)
		}
	})
}

func TestTheOrderOfRulesDoesNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		network, a := somePolicy(t, "rules"), someAttempt(t)
		before := a.reach(networkWith(network, api.NetworkPolicy{}))
		network.Rules = rapid.Permutation(network.Rules).Draw(t, "shuffled")
		if after := a.reach(networkWith(network, api.NetworkPolicy{})); after != before {
			t.Fatalf("reach went from %v to %v", before, after)
		}
	})
}

func TestATenantNeverReachesPastTheOperator(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		floor, own, a := somePolicy(t, "floor"), somePolicy(t, "own"), someAttempt(t)
		if CheckNetwork(Caller{Tenant: "a"}, own, floor, nil) != nil {
			return
		}
		most, got := a.reach(networkWith(api.NetworkPolicy{Mode: floor.Mode}, floor)), a.reach(networkWith(own, floor))
		if a.To.Name == "mirror.test" && floor.Mode == api.NetworkOpen {
			return // an open floor lets tenants use the operator's mirror
		}
		if got[2] > most[2] || got[1] > most[1] {
			t.Fatalf("got %v, and the floor gives %v", got, most)
		}
	})
}
