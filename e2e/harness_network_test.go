package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/egress/authority"
	"github.com/fumehood/fumehood/internal/policy"
)

// mockCA signs the mocks' certificates. Every daemon trusts it, and no sandbox does.
var mockCA *authority.Authority

func newAuthority(name string) (*authority.Authority, error) {
	dir, err := os.MkdirTemp("", "fumehood-ca-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	return authority.Open(filepath.Join(dir, "ca"), name)
}

// mock is a server on the tests' own loopback, under a made-up name.
type mock struct {
	name, scheme string
	port         int

	mu          sync.Mutex
	stop        func()
	connections int
	requests    []*http.Request
}

// httpMock serves HTTP/1.1 and HTTP/2 in plain text. With no handler it says hello.
func httpMock(t *testing.T, name string, handler http.HandlerFunc) *mock {
	return serveMock(t, name, nil, handler)
}

// httpsMock serves them over TLS.
func httpsMock(t *testing.T, name string, handler http.HandlerFunc) *mock {
	return serveMock(t, name, mockCA, handler)
}

func serveMock(t *testing.T, name string, ca *authority.Authority, handler http.HandlerFunc) *mock {
	t.Helper()
	m, listener := newMock(t, name)
	server := &http.Server{Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.requests = append(m.requests, r.Clone(t.Context()))
		m.mu.Unlock()
		if handler == nil {
			_, _ = fmt.Fprintf(w, "hello from %s\n", name)
			return
		}
		handler(w, r)
	})
	serve := server.Serve
	if m.scheme = "http"; ca != nil {
		certificate, err := ca.Certificate(policy.Host{Name: name})
		must(t, err)
		m.scheme, server.TLSConfig = "https", &tls.Config{Certificates: []tls.Certificate{*certificate}}
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	go serve(listener) //nolint:errcheck // it ends with stop
	m.stop = func() { _ = server.Close() }
	t.Cleanup(m.stop)
	return m
}

// tcpMock has serve talk on each connection, and then closes it.
func tcpMock(t *testing.T, name string, serve func(net.Conn)) *mock {
	t.Helper()
	m, listener := newMock(t, name)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	m.stop = func() { _ = listener.Close() }
	t.Cleanup(m.stop)
	return m
}

func newMock(t *testing.T, name string) (*mock, net.Listener) {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	m := &mock{name: name, port: listener.Addr().(*net.TCPAddr).Port}
	return m, countingListener{listener, m}
}

type countingListener struct {
	net.Listener
	mock *mock
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.mock.mu.Lock()
		defer l.mock.mu.Unlock()
		l.mock.connections++
	}
	return conn, err
}

var portsGiven atomic.Int32

// ownPort is one that no other test takes while its daemon is down. It is below
// those that the kernel hands out.
func ownPort() string { return strconv.Itoa(20000 + int(portsGiven.Add(1))) }

// host is NAME:PORT.
func (m *mock) host() string { return net.JoinHostPort(m.name, strconv.Itoa(m.port)) }

func (m *mock) url(path string) string { return m.scheme + "://" + m.host() + path }

// known are the flags that lead the name to the mock, followed by more.
func (m *mock) known(more ...string) []string {
	return append([]string{"--add-host", m.name + "=127.0.0.1"}, more...)
}

// allowed are those that also allow it.
func (m *mock) allowed(more ...string) []string {
	return m.known(append([]string{"--allow", m.host()}, more...)...)
}

// seen returns the requests that have reached it, without their bodies.
func (m *mock) seen() []*http.Request {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.requests)
}

// dialled counts its connections.
func (m *mock) dialled() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.connections
}

// trustMocks returns the path inside of the mocks' CA, for TLS that is not opened.
func (b box) trustMocks() string {
	b.t.Helper()
	b.write("/tmp/mock-ca.pem", string(mockCA.PEM()))
	return "/tmp/mock-ca.pem"
}

// events returns what the sandbox did on the network, of one kind.
func (b box) events(kind api.EventKind) []api.NetworkEvent {
	b.t.Helper()
	events := decode[[]api.NetworkEvent](b.t, b.ok("logs", b.id, "--network", "--json"))
	return slices.DeleteFunc(events, func(e api.NetworkEvent) bool { return e.Kind != kind })
}

// policyOf returns the flags of a policy file whose network section is given.
func policyOf(t *testing.T, format string, args ...any) []string {
	t.Helper()
	return []string{"--policy", fileOf(t, "network: "+fmt.Sprintf(format, args...))}
}
