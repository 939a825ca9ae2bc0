package egress

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/fumehood/fumehood/internal/policy"
)

var closedAddresses = strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 100.64.0.1 169.254.1.1 169.254.169.254 168.63.129.16
	:: ::1 fe80::1 fd00::1 fd00:ec2::254 ::ffff:127.0.0.1 ::ffff:a9fe:a9fe ::a00:1 64:ff9b::a9fe:a9fe 64:ff9b:1::a00:1 2002:a00:1::1 2001::1`)

const get = "GET / HTTP/1.1\r\nHost: a.test\r\nConnection: close\r\n\r\n"

func TestAClosedAddressIsNeverDialled(t *testing.T) {
	for _, rules := range []string{`'mode': 'open'`, `'allow': ['*', '0.0.0.0/0', '::/0']`} {
		for _, address := range closedAddresses {
			b := newBench(t, rules)
			b.world = map[string][]string{"a.test": {address}}
			for _, target := range []string{"a.test:80", net.JoinHostPort(address, "80")} {
				if reply := b.say(target, get); !strings.HasPrefix(reply, "HTTP/1.1 403") || !strings.Contains(reply, "an admin can add") {
					t.Errorf("%s as %s: got %q", address, target, reply)
				}
				b.denied(policy.GuardRule)
				b.say(target, "\x00raw")
				b.denied(policy.GuardRule)
			}
			b.left("a.test", "")
		}
	}
}

func TestASilentClientPassesTheGuardToo(t *testing.T) {
	b := newBench(t, `'mode': 'open'`)
	b.world = map[string][]string{"a.test": {"10.0.0.1"}}
	if _, err := b.connect("a.test:25").Read(make([]byte, 1)); err == nil {
		t.Error("it was greeted")
	}
	b.denied(policy.GuardRule)
	b.left("a.test", "")
}

func TestOnlyTheAddressThatWasJudgedIsDialled(t *testing.T) {
	b := newBench(t, `'allow': ['a.test:7', 'b.test:7'], 'add_hosts': {'b.test': '10.0.0.2'}`)
	b.world = map[string][]string{"a.test": {"10.0.0.1", "8.8.8.8"}}
	if got := b.say("a.test:7", "\x00one") + b.say("b.test:7", "\x00two"); got != "\x00one\x00two" {
		t.Errorf("got %q", got)
	}
	b.left("a.test", "8.8.8.8:7 10.0.0.2:7")
}

func TestTheAPIIsClosedEvenWhenNamed(t *testing.T) {
	b := newBench(t, `'allow': ['a.test:7', 'a.test:8'], 'add_hosts': {'a.test': '127.0.0.1'}`)
	b.proxy.Shield(netip.MustParseAddrPort("[::]:7"))
	b.say("a.test:7", "\x00")
	b.denied(policy.GuardRule)
	b.say("a.test:8", "\x00")
	b.left("", "127.0.0.1:8")
}

func TestNoQueryLeavesForANameThatIsNotAllowed(t *testing.T) {
	b := newBench(t, `'allow': ['*.a.test', 'debs.test'], 'deny': ['bad.a.test'], 'ask': ['*.asked.test'], 'rules': [{'action': 'mock', 'host': 'mocked.test'}]`)
	for _, name := range []string{"data.unlisted.test", "bad.a.test", "data.asked.test", "mocked.test", `odd\001.a.test`, "1.0.0.10.in-addr.arpa"} {
		for _, kind := range []uint16{dns.TypeA, dns.TypeAAAA, dns.TypeTXT, dns.TypeSRV, dns.TypeMX, dns.TypePTR, dns.TypeANY} {
			b.query(name, kind)
		}
	}
	b.query("_https._tcp.debs.test", dns.TypeSRV)
	b.left("", "")
	if hint := b.denied("default", "deny bad.a.test", "default")[0].Hint; hint != "add --allow data.unlisted.test" {
		t.Errorf("got the hint %q", hint)
	}

	if got := b.query("typo.a.test", dns.TypeA); got.Rcode != dns.RcodeNameError {
		t.Errorf("a name that does not exist: %v", got)
	}
	if got := b.query("_db._tcp.a.test", dns.TypeSRV); len(got.Answer) != 1 || got.Answer[0].(*dns.SRV).Port != 27017 {
		t.Errorf("a service: %v", got)
	}
	b.left("typo.a.test _db._tcp.a.test", "")
}

func TestAnAddressIsNoWayRoundTheRulesOfAName(t *testing.T) {
	b := newBench(t, `'mode': 'open', 'rules': [{'action': 'ask', 'host': 'a.test', 'methods': ['POST']}]`)
	b.say("8.8.8.8:80", get)
	b.denied(nameRule)
	b.left("", "")
}

func TestAnUpstreamProxyCarriesAllThatIsAllowed(t *testing.T) {
	b := newBench(t, `'allow': ['*.test', 'a.test:22']`, func(c *Config) {
		c.Upstream = func(*url.URL) (*url.URL, error) { return url.Parse("http://me:pw@proxy.test:3128") }
	})
	b.world = map[string][]string{"private.test": {"8.8.8.8", "10.0.0.1"}}
	b.serve = func(conn net.Conn) {
		reader := bufio.NewReader(conn)
		r, err := http.ReadRequest(reader)
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n"+r.Method+" "+r.RequestURI+" "+r.Header.Get("Proxy-Authorization"))
		if r.Method == http.MethodConnect {
			_, _ = io.Copy(conn, reader)
		}
	}
	if got := b.say("a.test:22", "\x00raw"); got != "CONNECT a.test:22 Basic bWU6cHc=\x00raw" {
		t.Errorf("a tunnel: got %q", got)
	}
	// The port in Host must not choose where the proxy connects.
	if got := b.say("a.test:80", strings.Replace(get, "a.test", "a.test:25", 1)); !strings.Contains(got, "GET http://a.test/ Basic bWU6cHc=") {
		t.Errorf("a request: got %q", got)
	}
	b.say("private.test:443", "\x00raw")
	b.denied(policy.GuardRule)
	if got := strings.Join(b.dialled, " "); got != "proxy.test:3128 proxy.test:3128" {
		t.Errorf("dialled %s", got)
	}
}
