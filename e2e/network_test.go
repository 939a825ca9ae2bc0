package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func defaultDenial(target, entry string) api.Denial {
	return api.Denial{Kind: api.DeniedNetwork, Target: target, Rule: "default", Hint: "add --allow " + entry}
}

func TestNothingIsAllowedByDefault(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpMock(t, "api.test", nil)
		result := fh.result(fh.run(m.known("--", "curl", "-sS", "https://api.test/")...)...)
		equal(t, result.Denials, []api.Denial{defaultDenial("api.test:443", "api.test")})
		mentions(t, result.Stderr, "access denied")

		b := fh.create(m.known()...)
		equal(t, b.status().Network, api.NetworkProxy)
		result = b.attempt("curl -sS -w '%{http_code}\n' " + m.url("/") + "; getent ahostsv4 data.unlisted.test >/dev/null; cat /dev/fumehood/denials")
		equal(t, result.Denials, []api.Denial{defaultDenial(m.host(), m.host()), defaultDenial("data.unlisted.test", "data.unlisted.test")})
		mentions(t, result.Stdout, "add --allow "+m.host()+"\n403\n", m.host()+"\trule: default\tadd --allow", "data.unlisted.test\trule: default")
		equal(t, m.dialled(), 0)

		// The hint is true.
		b.ok("network", b.id, "--allow", m.host())
		equal(t, b.sh("curl -sS "+m.url("/")), "hello from api.test")
	})
}

func TestARedirectToAnUnlistedHostIsDenied(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		second := httpMock(t, "second.test", nil)
		first := httpMock(t, "first.test", http.RedirectHandler(second.url("/"), http.StatusFound).ServeHTTP)
		result := fh.result(fh.run(first.allowed(second.known("--", "curl", "-fsSL", first.url("/"))...)...)...)
		equal(t, result.Denials, []api.Denial{defaultDenial(second.host(), second.host())})
		equal(t, []int{result.ExitCode, len(first.seen()), second.dialled()}, []int{22, 1, 0})
	})
}

func TestOneHostsServerIsNotAskedForAnother(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		opened, sealed := httpsMock(t, "opened.test", nil), httpsMock(t, "sealed.test", nil)
		b := fh.create(sealed.allowed(opened.known("--inspect", opened.host())...)...)
		for _, version := range []string{"--http1.1", "--http2"} {
			denied(t, b.attempt("curl "+version+" -H 'Host: sealed.test' "+opened.url("/")), api.DeniedNetwork, "name-mismatch", "sealed.test")
		}
		denied(t, b.attempt("curl -k --connect-to ::"+sealed.host()+" https://other.test/"), api.DeniedNetwork, "name-mismatch", "other.test")
		equal(t, len(opened.seen())+len(sealed.seen()), 0)
	})
}

func TestOtherUDPIsRefusedAtOnce(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		result := fh.create("--allow", "time.test:123", "--add-host", "time.test=127.0.0.1").attempt(`python3 -c 'import socket
s = socket.socket(type=socket.SOCK_DGRAM); s.connect(("time.test", 123))
s.settimeout(100) # which polls; gVisor does not wake a blocking recv for an error
s.send(b"x"); s.recv(1)'`)
		denied(t, result, api.DeniedNetwork, "time.test:123/udp", "only TCP")
		mentions(t, result.Stderr, map[api.Tier]string{api.Native: "PermissionError", api.GVisor: "ConnectionRefusedError", api.MicroVM: "ConnectionRefusedError"}[fh.tier])
	})
}

func TestADenialGoesToTheCommandThatCausedIt(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		var calls []*call
		for i := range 4 {
			script := fmt.Sprintf("touch ready.%d; until [ -e go ]; do sleep 0.01; done; curl -s https://host%d.test/; touch done.%[1]d; until [ -e end ]; do sleep 0.01; done", i, i)
			calls = append(calls, b.prepare(b.script(script, "--json")...).begin())
		}
		b.sh(`until [ $(ls | grep -c ready) = 4 ]; do sleep 0.01; done; touch go; until [ $(ls | grep -c done) = 4 ]; do sleep 0.01; done; touch end`)
		for i, call := range calls {
			host := fmt.Sprintf("host%d.test", i)
			equal(t, decode[api.Result](t, call.wait().Stdout).Denials, []api.Denial{defaultDenial(host+":443", host)})
		}
		// Also when it does not stay for the answer.
		denied(t, b.attempt(`bash -c 'echo secret >/dev/tcp/drop.test/9'`), api.DeniedNetwork, "drop.test:9")
	})
}

func TestRulesSeeMethodsAndPaths(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", nil)
		b := fh.create(m.known(policyOf(t, `{rules: [
			{action: allow, host: %[1]s, methods: [GET], paths: [/v1/*]},
			{action: deny, host: %[1]s, paths: [/v1/admin]},
			{action: allow, host: %[1]s, methods: [PUT], max_upload: 1k, rate: 1/d},
			{action: mock, host: pay.test, methods: [POST], response: {status: 201, headers: {Content-Type: application/json}, body: '{"paid": true}'}}]}`, m.host())...)...)
		equal(t, b.sh("curl -sS "+m.url("/v1/items?page=2")), "hello from api.test")
		equal(t, b.sh("curl -sSd x -w ' %{http_code} %{content_type}' https://pay.test/charge"), `{"paid": true} 201 application/json`)
		denied(t, b.attempt("curl -d x "+m.url("/v1/items")), api.DeniedNetwork, "POST "+m.url("/v1/items"), "does not cover it")
		denied(t, b.attempt("curl --path-as-is "+m.url("/v1/x/../admin")), api.DeniedNetwork, "deny "+m.host()+" /v1/admin")
		denied(t, b.attempt("curl -T /bin/sh "+m.url("/up")), api.DeniedNetwork, "max_upload=1KiB")
		b.sh("curl -fT /etc/hostname " + m.url("/up"))
		denied(t, b.attempt("curl -T /etc/hostname "+m.url("/up")), api.DeniedNetwork, "rate=1/d")
		equal(t, len(m.seen()), 2)
	})
}

func TestRulesChangeOnARunningSandbox(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpMock(t, "feed.test", func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "data: first\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		b := fh.create(m.allowed()...)
		feed := b.start(b.script("curl -sSN " + m.url("/"))...)
		feed.await("data: first")
		b.ok("network", b.id, "--deny", "*.test")
		got := feed.wait()
		mentions(t, got.Stderr, "deny *.test")
		equal(t, got.Code, 18)

		b.ok("stop", b.id)
		b.ok("network", b.id, "--remove", "*.test", "--remove", m.host(), "--mode", "open")
		b.ok("start", b.id)
		feed = b.start(b.script("curl -sSN " + m.url("/"))...)
		feed.await("data: first")
		b.refuses(words("network "+b.id+" --mode host"), "cannot change")
	})
}

func TestARequestWaitsForAPerson(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "pay.test", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		b := fh.create(m.allowed(policyOf(t, `{rules: [{action: ask, host: pay.test, methods: [POST]}]}`)...)...)
		waiting := func() []api.Approval {
			all := decode[[]api.Approval](t, b.ok("approvals", "--json"))
			return slices.DeleteFunc(all, func(a api.Approval) bool { return a.Sandbox != b.id })
		}
		pay := func(flags ...string) (*call, api.Approval) {
			call := b.start(b.script("curl -sS -d amount=5 "+m.url("/charge ")+strings.Join(flags, " "), "--json")...)
			eventually(t, "it waits", func() bool { return len(waiting()) > 0 })
			return call, waiting()[0]
		}
		b.sh("curl -f " + m.url("/balance"))

		call, approval := pay()
		equal(t, []any{approval.Method, approval.URL, approval.Body, approval.Step, len(m.seen())}, []any{"POST", m.url("/charge"), "amount=5", 2, 1})
		b.ok("approve", approval.ID)
		equal(t, decode[api.Result](t, call.wait().Stdout).Stdout, "amount=5")

		call, approval = pay()
		b.ok("deny", approval.ID, "--reason", "too much")
		result := decode[api.Result](t, call.wait().Stdout)
		denied(t, result, api.DeniedNetwork, "a person denied it: too much")
		mentions(t, result.Stdout, "too much")

		// What a program has given up on cannot be approved later.
		call, approval = pay("--http1.1", "--data-binary", "@/usr/bin/bash")
		b.sh("pkill curl")
		denied(t, decode[api.Result](t, call.wait().Stdout), api.DeniedNetwork, "still waiting for approval")
		eventually(t, "it is withdrawn", func() bool { return len(waiting()) == 0 })
		b.refuses(words("approve "+approval.ID), "no approval")

		impatient := fh.run(m.known(policyOf(t, `{ask: [%s], ask_timeout: 10ms}`, m.host())...)...)
		denied(t, fh.result(append(impatient, "--", "curl", "-k", m.url("/"))...), api.DeniedNetwork, "nobody approved it within 10ms")
		equal(t, len(m.seen()), 2)
	})
}

func TestWhatARunWroteIsDelivered(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		written, received := make(chan struct{}), make(chan int64, 1)
		m := tcpMock(t, "sink.test", func(conn net.Conn) {
			<-written
			n, _ := io.Copy(io.Discard, conn)
			received <- n
		})
		run := fh.start(fh.run(m.allowed("--", "bash", "-c", fmt.Sprintf("head -c 1000000 /dev/zero >/dev/tcp/sink.test/%d; echo written", m.port))...)...)
		run.await("written")
		close(written)
		equal(t, run.wait().Code, 0)
		equal(t, <-received, 1000000)
	})
}

func TestTrafficJoinsTheTimeline(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpMock(t, "api.test", nil)
		b := fh.create(m.allowed()...)
		b.sh("true")
		b.attempt("curl -4 -d four " + m.url("/a?b=c") + "; curl -4 https://no.test")
		steps, err := b.Timeline(t.Context())
		must(t, err)
		var summary []string
		for _, e := range steps[1].Network {
			if e.Protocol != "AAAA" && e.DurationMS > 0 {
				summary = append(summary, strings.Join(strings.Fields(fmt.Sprintln(e.Kind, e.Protocol, e.Host, e.Verdict, e.Method, e.URL)), " "))
			}
		}
		equal(t, summary, []string{
			"lookup A api.test allow", "connection http api.test allow", "request http api.test allow POST " + m.url("/a?b=c"),
			"lookup A no.test deny", "connection tls no.test deny",
		})
		request := b.events(api.Request)[0]
		equal(t, []any{len(steps[0].Network), request.Status, request.Sent, request.Received}, []any{0, 200, int64(4), int64(len("hello from api.test\n"))})

		mentions(t, b.ok("logs", b.id, "--network"), "/a?b=c", "no.test:443", "deny")
		slowest := decode[[]api.NetworkEvent](t, b.ok("logs", b.id, "--network", "--slowest", "--json"))
		for i := range slowest[1:] {
			if slowest[i].DurationMS < slowest[i+1].DurationMS {
				t.Errorf("not the slowest first: %+v", slowest)
			}
		}
	})
}

func TestTheNetworkOutlastsTheDaemon(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", nil)
		b := fh.create(m.known("--port", ownPort()+":8000")...)
		b.ok("network", b.id, "--inspect", m.host())
		b.background("python3 -m http.server 8000")
		published := fmt.Sprintf("http://127.0.0.1:%d/", b.status().Ports[0].Host)
		eventually(t, "the server is up", func() bool { return answers(t, published) })

		// It looks the name up under one daemon, and connects under the next.
		job := b.start(b.script(`curl -s https://before.test; address=$(getent ahostsv4 api.test | cut -d' ' -f1 | head -1); echo ready; read go
			curl -sS --resolve `+m.host()+`:$address `+m.url("/"), "-i")...)
		job.await("ready")
		fh.crash(t)
		fh.ok("ls")
		job.send("go\n")
		got := job.wait()
		equal(t, got.Stdout, "ready\nhello from api.test\n")
		mentions(t, got.Stderr, "before.test:443")
		equal(t, answers(t, published), true)
	})
}

func answers(t *testing.T, url string) bool {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	must(t, err)
	request.Close = true
	reply, err := http.DefaultClient.Do(request)
	return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
}

func TestAPortIsPublishedOnLoopback(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		taken := httpMock(t, "taken.test", nil)
		fh.refuses(words(fmt.Sprintf("create --port %d:80", taken.port)), "already in use")

		b := fh.create("--network", "none", "--port", strconv.Itoa(taken.port))
		port := b.status().Ports[0].Host
		url := fmt.Sprintf("http://127.0.0.1:%d/", port)
		equal(t, answers(t, url), false)
		for range 2 {
			b.background(fmt.Sprintf("python3 -m http.server -b 127.0.0.1 %d", taken.port))
			eventually(t, "the server is up", func() bool { return answers(t, url) })
			if conn, err := net.Dial("tcp", fmt.Sprintf("127.0.0.2:%d", port)); err == nil {
				t.Errorf("it is open at %s too", conn.RemoteAddr())
			}
			b.ok("stop", b.id)
			equal(t, answers(t, url), false)
			b.ok("start", b.id)
		}
		equal(t, taken.dialled(), 0)
	})
}

func TestModesWithoutAProxy(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpMock(t, "host.test", nil)
		local := fmt.Sprintf("http://127.0.0.1:%d/", m.port)
		for _, mode := range []string{"none", "proxy", "open"} {
			equal(t, fh.try(fh.run("--network", mode, "--", "curl", local)...).Code, 7)
		}
		equal(t, fh.try(fh.run("--network", "none", "--", "curl", "http://a.test/")...).Code, 6)
		equal(t, m.dialled(), 0)
		fh.refuses(fh.run("--network", "none", "--allow", "a.test", "--", "true"), "no proxy")
		if fh.tier != api.Native {
			fh.refuses(fh.run("--network", "host", "--", "true"), "--network host")
		} else {
			equal(t, fh.line(fh.run("--network", "host", "--", "curl", "-sS", local)...), "hello from host.test")
		}
	})
}

func TestTheDaemonHonoursAnUpstreamProxy(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		server := httpsMock(t, "far.test", nil)
		corporate := httpMock(t, "proxy.test", func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodConnect {
				_, _ = io.WriteString(w, "fetched "+r.RequestURI)
				return
			}
			far, err := net.Dial("tcp", fmt.Sprintf("127.0.0.1:%d", server.port))
			near, _, hijackErr := http.NewResponseController(w).Hijack()
			if err != nil || hijackErr != nil {
				t.Error(err, hijackErr)
				return
			}
			defer far.Close()
			defer near.Close()
			_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
			go io.Copy(near, far) //nolint:errcheck // it ends with the connections
			_, _ = io.Copy(far, near)
		})
		address := fmt.Sprintf("http://127.0.0.1:%d", corporate.port)
		b := ownDaemon(t, "HTTPS_PROXY="+address, "HTTP_PROXY="+address).on(fh.tier).create("--allow", "far.test")
		equal(t, b.sh("curl -sS http://far.test/a"), "fetched http://far.test/a")
		equal(t, b.sh("curl -sS https://far.test/ --cacert "+b.trustMocks()), "hello from far.test")
		b.ok("network", b.id, "--inspect", "far.test")
		equal(t, b.sh("curl -sS https://far.test/"), "hello from far.test")
		denied(t, b.attempt("curl https://near.test/"), api.DeniedNetwork)
		equal(t, len(corporate.seen()), 3)
	})
}
