package policy

import (
	"encoding/json"
	"errors"
	"net/netip"
	"reflect"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

var testPresets = map[string]Preset{
	"@pip": {Internal: true, Rules: []api.Rule{{Action: api.Allow, Host: "mirror.test", DownloadOnly: true}}},
	"@git": {Rules: []api.Rule{{Action: api.Allow, Host: "git.test:443"}}},
}

func cleanPolicy(t *testing.T, text string) (network api.NetworkPolicy) {
	t.Helper()
	err := json.Unmarshal([]byte("{"+strings.ReplaceAll(text, "'", `"`)+"}"), &network)
	if err == nil {
		network, err = CleanNetwork(network)
	}
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return network
}

func networkOf(t *testing.T, text string) *Network {
	return NewNetwork(cleanPolicy(t, text), api.NetworkPolicy{}, testPresets, false)
}

func destinationOf(t *testing.T, text string) Destination {
	t.Helper()
	pattern, err := ParsePattern(text)
	host, single := pattern.Host()
	if err != nil || !single {
		t.Fatalf("%s: %v", text, err)
	}
	return Destination{host, pattern.Port}
}

// outcome sums up the decision about "HOST:PORT", or "HOST:PORT METHOD PATH".
func outcome(t *testing.T, n *Network, question string) string {
	words := strings.Fields(question)
	to := destinationOf(t, words[0])
	d := n.Connect(to)
	if len(words) > 1 && !d.Denied() {
		d = n.Request(to, Request{Method: words[1], Path: words[2], Uploads: len(words) > 3})
	}
	switch {
	case d.Denied():
		return "deny by " + d.Rule
	case d.OnlyHTTP:
		return "only http"
	case d.OpenTLS:
		return "opened"
	}
	return string(d.Verdict)
}

func TestDecisions(t *testing.T) {
	for text, questions := range map[string]map[string]string{
		``: {"a.test:443": "deny by default", "8.8.8.8:443": "deny by default", "10.0.0.1:80": "deny by address-guard"},
		`'allow': ['a.test', '*.b.test', 'c.test:22', '8.8.8.0/24']`: {
			"a.test:443": "allow", "a.test:80": "allow", "a.test:22": "deny by default", "x.a.test:443": "deny by default", "xa.test:443": "deny by default",
			"x.y.b.test:443": "allow", "b.test:443": "deny by default", "xb.test:443": "deny by default",
			"c.test:22": "allow", "c.test:443": "deny by default", "8.8.8.8:443": "allow", "8.8.9.8:443": "deny by default",
		},
		`'mode': 'open', 'deny': ['*.bad.test', '*:25', '8.8.8.8']`: {
			"a.test:5432": "allow", "x.bad.test:9": "deny by deny *.bad.test", "a.test:25": "deny by deny *:25",
			"[64:ff9b::808:808]:443": "deny by deny 8.8.8.8", "192.168.0.1:80": "deny by address-guard",
		},
		`'allow': ['a.test', 'a.test:22'], 'ask': ['a.test', 'b.test']`: {
			"a.test:443": "ask", "a.test:22": "ask", "b.test:443": "ask", "b.test:22": "deny by default", "b.test:80 GET /": "ask",
		},
		`'rules': [{'action': 'allow', 'host': 'a.test', 'methods': ['get'], 'paths': ['/v1/*']}]`: {
			"a.test:443": "only http", "a.test:443 GET /v1/x": "allow", "a.test:443 POST /v1/x": "deny by default",
			"a.test:443 get /v1/x": "deny by default", "a.test:443 GET /v1/../admin": "deny by default",
		},
		`'allow': ['a.test', 'b.test'], 'rules': [
			{'action': 'deny', 'host': 'a.test', 'methods': ['GET'], 'paths': ['/admin']},
			{'action': 'ask', 'host': 'a.test', 'methods': ['POST']},
			{'action': 'mock', 'host': 'a.test', 'paths': ['/fake']},
			{'action': 'allow', 'host': 'b.test', 'methods': ['GET']},
			{'action': 'allow', 'host': 'c.test', 'inspect': true},
			{'action': 'mock', 'host': 'd.test', 'paths': ['/fake']}]`: {
			"a.test:443": "only http", "a.test:443 GET /": "allow", "a.test:443 post /": "ask", "a.test:443 GET /fake": "mock", "a.test:443 POST /fake": "ask",
			"a.test:443 GET /x/../Admin/": "deny by deny GET a.test /admin", "a.test:443 HEAD /admin": "deny by deny GET a.test /admin",
			"b.test:443": "allow", "c.test:443": "opened", "d.test:443 GET /fake": "mock", "d.test:443 GET /real": "deny by default",
		},
		`'allow': ['@pip']`: {
			"mirror.test:443": "only http", "mirror.test:443 GET /simple/": "allow", "mirror.test:443 HEAD /": "allow",
			"mirror.test:443 POST /": "deny by default", "mirror.test:443 GET / with-a-body": "deny by default",
		},
		`'mode': 'open', 'allow': ['@pip']`: {"mirror.test:443 POST /": "deny by default", "a.test:443 POST /": "allow"},
		`'allow': ['@pip', '*.test']`:       {"mirror.test:443 POST /": "deny by default", "a.test:443 POST /": "allow"},
		`'mode': 'open', 'deny': ['@git']`:  {"git.test:22": "deny by deny @git"},
		`'allow': ['@git']`:                 {"git.test:443": "allow", "git.test:80": "deny by default"},
		`'mode': 'open', 'deny': ['@pip']`:  {"mirror.test:443": "deny by deny @pip"},
		`'mode': 'open', 'rules': [{'action': 'allow', 'host': '10.0.0.1', 'methods': ['GET']}]`: {
			"10.0.0.1:80 GET /": "allow", "10.0.0.1:80 POST /": "deny by default",
		},
	} {
		for question, want := range questions {
			if got := outcome(t, networkOf(t, text), question); got != want {
				t.Errorf("under %s\n%s: got %q, want %q", text, question, got, want)
			}
		}
	}
}

func TestTheTightestCapHolds(t *testing.T) {
	n := networkOf(t, `'rules': [{'action': 'allow', 'host': '*.test', 'max_upload': '1m', 'rate': '10/s'},
		{'action': 'allow', 'host': 'a.test', 'methods': ['PUT'], 'max_upload': '1k', 'rate': '5 / min'}]`)
	to := destinationOf(t, "a.test:443")
	put, get := n.Request(to, Request{Method: "PUT", Path: "/"}), n.Request(to, Request{Method: "GET", Path: "/"})
	if disguised := n.Request(to, Request{Method: "GET", Overrides: []string{"PUT"}, Path: "/"}); !reflect.DeepEqual(disguised, put) {
		t.Errorf("with an override: got %+v", disguised)
	}
	if put.MaxUpload != api.KiB || len(put.Rates) != 2 || put.Rates[1].Per.Minutes() != 1 || get.MaxUpload != api.MiB || len(get.Rates) != 1 {
		t.Errorf("got %+v and %+v", put, get)
	}
}

func TestTheGuardLiftsOnlyForWhatWasNamed(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("8.8.4.4")}
	for _, c := range []struct {
		policy, address string
		want            bool
	}{
		{`'mode': 'open'`, "8.8.8.8", true},
		{`'mode': 'open'`, "8.8.4.4", false},
		{`'mode': 'open', 'deny': ['8.8.8.0/24']`, "8.8.8.8", false},
		{`'mode': 'open', 'ask': ['8.8.8.8']`, "8.8.8.8", false},
		{`'allow': ['*', '0.0.0.0/0', '::/0']`, "10.0.0.1", false},
		{`'allow': ['*', '0.0.0.0/0', '::/0']`, "::ffff:127.0.0.1", false},
		{`'allow': ['*', '0.0.0.0/0', '::/0']`, "64:ff9b::a00:1", false},
		{`'allow': ['*', '0.0.0.0/0', '::/0']`, "8.8.4.4", false},
		{`'allow': ['*', '10.0.0.0/8']`, "10.0.0.1", true},
		{`'allow': ['*', '10.0.0.0/8:22']`, "10.0.0.1", false},
		{`'allow': ['*', '8.0.0.0/6']`, "10.0.0.1", false},
		{`'allow': ['*', '169.254.0.0/16']`, "169.254.169.254", false},
		{`'allow': ['*', '169.254.169.254']`, "169.254.169.254", true},
		{`'allow': ['*'], 'rules': [{'action': 'allow', 'host': '10.0.0.1', 'methods': ['GET']}]`, "10.0.0.1", false},
		{`'allow': ['*'], 'add_hosts': {'mirror.test': '10.0.0.1'}`, "10.0.0.1", true},
		{`'allow': ['*'], 'add_hosts': {'other.test': '10.0.0.1'}`, "10.0.0.1", false},
		{`'allow': ['@pip']`, "10.0.0.1", true},
		{`'allow': ['@pip', '*']`, "10.0.0.1", true},
		{`'allow': ['@pip']`, "169.254.169.254", false},
		{`'allow': ['@pip', 'mirror.test']`, "10.0.0.1", false},
	} {
		d := networkOf(t, c.policy).Dial(destinationOf(t, "mirror.test:443"), netip.MustParseAddr(c.address), own)
		if d.Denied() == c.want {
			t.Errorf("under %s, a name at %s: got %+v", c.policy, c.address, d)
		}
	}
}

func TestWhatATenantMayAskFor(t *testing.T) {
	const strict = `'allow': ['*.a.test', '@pip'], 'rules': [{'action': 'allow', 'host': 'b.test', 'methods': ['GET']}]`
	for _, c := range []struct {
		floor, own string
		want       bool
	}{
		{``, `'mode': 'open'`, true},
		{``, `'mode': 'host'`, false},
		{``, `'mode': 'proxy', 'allow': ['*', '0.0.0.0/0'], 'deny': ['10.0.0.0/8'], 'add_hosts': {'a.test': '8.8.8.8'}`, true},
		{``, `'mode': 'proxy', 'allow': ['10.1.0.0/16']`, false},
		{``, `'mode': 'proxy', 'ask': ['[::1]:22']`, false},
		{``, `'mode': 'proxy', 'allow': ['8.8.4.4']`, false},
		{``, `'mode': 'proxy', 'add_hosts': {'a.test': '::ffff:127.0.0.1'}`, false},
		{`'deny': ['bad.test']`, `'mode': 'open'`, true},
		{`'deny': ['bad.test']`, `'mode': 'open', 'add_hosts': {'a.test': '8.8.8.8'}`, false},
		{`'mode': 'none'`, `'mode': 'proxy'`, false},
		{`'mode': 'open'`, `'mode': 'proxy', 'allow': ['c.test']`, true},
		{strict, `'mode': 'open'`, false},
		{strict, `'mode': 'none'`, true},
		{strict, `'mode': 'proxy', 'allow': ['x.a.test:443', '*.x.a.test', '@pip'], 'deny': ['c.test'], 'rules': [{'action': 'mock', 'host': 'c.test'}]`, true},
		{strict, `'mode': 'proxy', 'allow': ['x.a.test:22']`, false},
		{strict, `'mode': 'proxy', 'allow': ['*.test']`, false},
		{strict, `'mode': 'proxy', 'allow': ['*']`, false},
		{strict, `'mode': 'proxy', 'allow': ['b.test']`, false},
		{strict, `'mode': 'proxy', 'ask': ['c.test']`, false},
		{strict, `'mode': 'proxy', 'ask': ['@pip']`, false},
	} {
		floor, network, own := cleanPolicy(t, c.floor), cleanPolicy(t, c.own), []netip.Addr{netip.MustParseAddr("8.8.4.4")}
		if err := CheckNetwork(Caller{Tenant: "a"}, network, floor, own); (err == nil) != c.want || (err != nil && !errors.Is(err, api.Forbidden)) {
			t.Errorf("%s, under %s: got %v", c.own, c.floor, err)
		}
		if err := CheckNetwork(Operator, network, floor, own); err != nil {
			t.Errorf("%s, for an admin: %v", c.own, err)
		}
	}
}

func TestAChangeLeavesTheOriginalAlone(t *testing.T) {
	const text = `'mode': 'proxy', 'allow': ['a.test', 'b.test'], 'add_hosts': {'a.test': '8.8.8.8'}, 'secrets': ['KEY'], 'rules': [{'action': 'ask', 'host': 'a.test'}]`
	original := cleanPolicy(t, text)
	changed, err := ChangeNetwork(original, api.NetworkChange{Remove: []string{"https://A.test/", "KEY"}, NetworkPolicy: cleanPolicy(t, `'mode': 'open', 'allow': ['b.test', 'c.test']`)})
	got, _ := json.Marshal(changed)
	if string(got) != `{"mode":"open","allow":["b.test","c.test"]}` || err != nil || !reflect.DeepEqual(original, cleanPolicy(t, text)) {
		t.Errorf("got %s and %v, from %+v", got, err, original)
	}
	if _, err := ChangeNetwork(original, api.NetworkChange{Remove: []string{"c.test"}}); !errors.Is(err, api.NotFound) {
		t.Errorf("removing what is not there: %v", err)
	}
}

func FuzzRule(f *testing.F) {
	f.Add(`{"action": "Allow", "host": "https://A.test/", "methods": ["get"], "paths": ["/v1/*"], "rate": "10/s", "max_upload": "1k"}`)
	f.Add(`{"action": "mock", "host": "*.a.test", "ports": [1], "response": {"status": 404, "headers": {"A": "b"}}}`)
	f.Add(`{"action": "deny", "host": "@pip", "rate": "1/0"}`)
	f.Fuzz(func(t *testing.T, text string) {
		var rule api.Rule
		if json.Unmarshal([]byte(text), &rule) != nil {
			return
		}
		clean, err := CleanRule(rule)
		if err != nil {
			return
		}
		if again, err := CleanRule(clean); !reflect.DeepEqual(again, clean) || err != nil {
			t.Fatalf("%+v became %+v, %v", clean, again, err)
		}
		n := NewNetwork(api.NetworkPolicy{NetworkRules: api.NetworkRules{Rules: []api.Rule{clean}}}, api.NetworkPolicy{}, testPresets, false)
		if d := n.Connect(Destination{Host{Name: "a.test"}, 443}); clean.Action == api.Deny && !d.Denied() {
			t.Fatalf("%+v allows", clean)
		}
	})
}
