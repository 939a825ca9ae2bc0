package e2e

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/coder/websocket"

	"github.com/fumehood/fumehood/api"
)

const javaClient = `import java.net.URI; import java.net.http.*;
public class Get { public static void main(String[] a) throws Exception {
	System.out.print(HttpClient.newHttpClient().send(HttpRequest.newBuilder(URI.create(a[0])).build(), HttpResponse.BodyHandlers.ofString()).body());
} }`

// clients each print the body at $URL. None is told of a proxy or a CA.
var clients = map[string]string{
	"curl": `curl -sS $URL`,
	"wget": `wget -qO- $URL`,
	"node": `node -e 'fetch(process.env.URL).then(r => r.text()).then(t => process.stdout.write(t))'`,
	"java": `java -Xshare:auto -XX:TieredStopAtLevel=1 Get.java $URL`,
	"python": `python3 -c 'import os, ssl, sys, urllib.request
strict = ssl.create_default_context(); strict.verify_flags |= ssl.VERIFY_X509_STRICT
sys.stdout.buffer.write(urllib.request.urlopen(os.environ["URL"], context=strict).read())'`,
	"go": `fumehood-get $URL`,
}

func TestRealClientsNeedNoSettings(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		plain, secure := httpMock(t, "plain.test", nil), httpsMock(t, "secure.test", nil)
		b := fh.create(slices.Concat(plain.allowed(), secure.known("--inspect", secure.host()))...)
		b.write("Get.java", javaClient)
		b.write("/tmp/bin/fumehood-get", contentOf(t, programs+"/get"))
		equal(t, b.sh(`chmod +x /tmp/bin/*; env | grep -ci proxy || true`), "0")
		for name, script := range clients {
			for _, m := range []*mock{plain, secure} {
				if got := b.sh("PATH=$PATH:/tmp/bin; "+script, "-e", "URL="+m.url("/")); got != "hello from "+m.name {
					t.Errorf("%s, from %s: got %q", name, m.url("/"), got)
				}
			}
		}
		equal(t, len(b.events(api.Request)), 2*len(clients))
	})
}

func TestTLSIsOpenedOnlyWhereItMustBe(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		sealed, opened := httpsMock(t, "sealed.test", nil), httpsMock(t, "opened.test", nil)
		b := fh.create(sealed.allowed(opened.known()...)...)
		equal(t, b.sh(`env | grep -c /dev/fumehood || true`), "0")
		b.ok("network", b.id, "--inspect", opened.host())
		const issuer = "curl -sSv %s 2>&1 | sed -n 's/.*issuer: .*CN=Fumehood sandbox //p'"
		equal(t, b.sh(fmt.Sprintf(issuer, "--cacert "+b.trustMocks()+" "+sealed.url("/"))), "of mocks")
		equal(t, b.sh(fmt.Sprintf(issuer, opened.url("/"))), b.id)

		// A client whose clock is behind.
		mentions(t, b.sh(`openssl s_client -verify_return_error -x509_strict -attime $(($(date +%s) - 3600)) -connect `+opened.host()+` </dev/null`), "Verification: OK")
		denied(t, b.attempt("curl -sS --cacert "+b.trustMocks()+" "+opened.url("/")), api.DeniedNetwork, "does not trust the sandbox's CA")

		other := fh.create(opened.known("--inspect", opened.host())...)
		other.write("first.pem", b.sh("cat /dev/fumehood/ca.pem"))
		equal(t, other.attempt("curl -sS --cacert first.pem "+opened.url("/")).ExitCode, 60)
	})
}

func TestAnUpstreamCertificateIsAlwaysVerified(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		unknown, err := newAuthority("of nobody")
		must(t, err)
		untrusted, misnamed := serveMock(t, "a.test", unknown, nil), httpsMock(t, "other.test", nil)
		misnamed.name = "a.test"
		b := fh.create(untrusted.known("--inspect", untrusted.host(), "--inspect", misnamed.host())...)
		for _, m := range []*mock{untrusted, misnamed} {
			denied(t, b.attempt("curl -k "+m.url("/")), api.DeniedNetwork, "upstream-certificate")
			equal(t, len(m.seen()), 0)
		}
	})
}

// talk echoes lines as they come, over a WebSocket or in one request.
func talk(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Upgrade") != "" {
		if socket, err := websocket.Accept(w, r, nil); err == nil {
			conn := websocket.NetConn(r.Context(), socket, websocket.MessageText)
			_, _ = io.Copy(conn, conn)
		}
		return
	}
	controller := http.NewResponseController(w)
	_ = controller.EnableFullDuplex()
	w.Header().Set("Trailer", "Verdict")
	for lines := bufio.NewScanner(r.Body); lines.Scan(); {
		_, _ = fmt.Fprintln(w, r.Proto, lines.Text())
		_ = controller.Flush()
	}
	w.Header().Set("Verdict", "done")
}

// Each side sends only once it has heard the other, so any buffering would hang.
const (
	overHTTP2 = `const session = require("http2").connect(process.env.URL), stream = session.request({":method": "POST"});
stream.write("one\n");
stream.on("data", line => { process.stdout.write(line); /one/.test(line) ? stream.write("two\n") : stream.end() });
stream.on("trailers", trailers => console.log(trailers.verdict)).on("close", () => session.close())`
	overHTTP1 = `const url = process.env.URL, request = require(url.split(":")[0]).request(url, {method: "POST"}, reply => {
	reply.on("data", line => { process.stdout.write(line); /one/.test(line) ? request.write("two\n") : request.end() });
	reply.on("end", () => console.log(reply.trailers.verdict));
});
request.write("one\n")`
	overWebSocket = `const url = process.env.URL, headers = {Connection: "Upgrade", Upgrade: "websocket", "Sec-WebSocket-Version": 13, "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="};
require(url.split(":")[0]).get(url, {headers}).on("upgrade", (_, socket) => {
	socket.write(Buffer.from([0x81, 0x82, 0, 0, 0, 0, ...Buffer.from("hi")]));
	socket.on("data", frame => { console.log(frame.subarray(2).toString()); socket.destroy() });
})`
)

func TestEveryKindOfHTTPStreams(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		plain, opened, sealed := httpMock(t, "plain.test", talk), httpsMock(t, "opened.test", talk), httpsMock(t, "sealed.test", talk)
		b := fh.create(slices.Concat(plain.allowed(), sealed.allowed(), opened.known("--inspect", opened.host()))...)
		b.sh("cat /dev/fumehood/ca.pem " + b.trustMocks() + " >both.pem")
		for script, want := range map[string]string{
			overHTTP2: "HTTP/2.0 one\nHTTP/2.0 two\ndone", overHTTP1: "HTTP/1.1 one\nHTTP/1.1 two\ndone", overWebSocket: "hi",
		} {
			b.write("talk.js", script)
			for _, m := range []*mock{plain, opened, sealed} {
				equal(t, b.sh("node talk.js", "-e", "URL="+m.url("/"), "-e", "NODE_EXTRA_CA_CERTS=both.pem"), want)
			}
		}
	})
}

func TestLargeBodiesArriveWhole(t *testing.T) {
	data := noise(24 * api.MiB)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(data)))
	exchange := func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			_, _ = io.WriteString(w, data)
			return
		}
		hash := sha256.New()
		_, _ = io.Copy(hash, r.Body)
		_, _ = fmt.Fprintf(w, "%x", hash.Sum(nil))
	}
	onBothTiers(t, func(t *testing.T, fh cli) {
		plain, opened, sealed := httpMock(t, "plain.test", exchange), httpsMock(t, "opened.test", exchange), httpsMock(t, "sealed.test", exchange)
		b := fh.create(slices.Concat(plain.allowed(), sealed.allowed(), opened.known("--inspect", opened.host()))...)
		for _, m := range []*mock{plain, opened, sealed} {
			equal(t, b.sh(fmt.Sprintf("curl -ksSo data %[1]s; curl -ksST data %[1]s", m.url("/data"))), sum)
		}
	})
}

func TestPlainTCPWorksWhoeverSpeaksFirst(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		greeter := tcpMock(t, "greeter.test", func(conn net.Conn) {
			_, _ = io.WriteString(conn, "220 ready\n")
			_, _ = io.Copy(conn, conn)
		})
		counter := tcpMock(t, "counter.test", func(conn net.Conn) {
			all, _ := io.ReadAll(conn)
			_, _ = fmt.Fprintln(conn, len(all))
		})
		b := fh.create(greeter.allowed(counter.allowed()...)...)
		equal(t, b.sh(fmt.Sprintf(`python3 -c 'import socket
s = socket.create_connection(("greeter.test", %d)); f = s.makefile(); print(f.readline().strip()); s.send(b"again\n"); print(f.readline().strip())
s = socket.create_connection(("counter.test", %d)); s.sendall(bytes(100000)); s.shutdown(socket.SHUT_WR); print(s.makefile().read().strip())'`,
			greeter.port, counter.port)), "220 ready\nagain\n100000")
		equal(t, []int{greeter.dialled(), counter.dialled()}, []int{1, 1})

		eventually(t, "both have ended", func() bool {
			return !slices.ContainsFunc(b.events(api.Connection), func(e api.NetworkEvent) bool { return e.Open })
		})
		var summary []string
		for _, e := range b.events(api.Connection) {
			summary = append(summary, fmt.Sprintln(e.Host, e.Protocol, e.Verdict, e.Step, e.Sent, e.Received))
		}
		equal(t, strings.Join(summary, ""), "greeter.test tcp allow 1 6 16\ncounter.test tcp allow 1 100000 7\n")
	})
}
