package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/fumehood/fumehood/internal/policy"
)

// UpstreamFromEnvironment honours HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY.
func UpstreamFromEnvironment() func(*url.URL) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	all := cmp.Or(os.Getenv("ALL_PROXY"), os.Getenv("all_proxy"))
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	return config.ProxyFunc()
}

// upstream takes "http" for plain HTTP, and "https" for all that needs a tunnel.
func (p *Proxy) upstream(to policy.Destination, scheme string) (*url.URL, error) {
	via, err := p.config.Upstream(&url.URL{Scheme: scheme, Host: to.String()})
	if err != nil {
		return nil, errors.New("the daemon's proxy setting is not a URL") // which may hold a password
	}
	return via, nil
}

func isSOCKS(via *url.URL) bool { return strings.HasPrefix(via.Scheme, "socks5") }

// dialThrough names the host to the proxy, whose own rules go by names.
func (p *Proxy) dialThrough(ctx context.Context, via *url.URL, to policy.Destination) (net.Conn, error) {
	var conn net.Conn
	dial := dialer(func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		conn, err = p.config.Dial(ctx, network, address)
		return conn, err
	})
	if isSOCKS(via) {
		socks, err := proxy.FromURL(via, dial)
		if err == nil {
			_, err = socks.(proxy.ContextDialer).DialContext(ctx, "tcp", to.String())
		}
		return conn, err // what the library wraps it in cannot close one direction
	}
	port := cmp.Or(via.Port(), map[bool]string{true: "443", false: "80"}[via.Scheme == "https"])
	if _, err := dial(ctx, "tcp", net.JoinHostPort(via.Hostname(), port)); err != nil {
		return nil, fmt.Errorf("reach the upstream proxy: %w", err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname()})
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	if err := connect(conn, via, to); !stop() || err != nil {
		return nil, errors.Join(cmp.Or(ctx.Err(), err), conn.Close())
	}
	return conn, nil
}

func connect(conn net.Conn, via *url.URL, to policy.Destination) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to.String()}, Host: to.String(), Header: http.Header{}}
	if via.User != nil {
		password, _ := via.User.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(via.User.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// Byte by byte, since what follows the reply is the server's.
	reply, err := http.ReadResponse(bufio.NewReader(byteReader{io.LimitReader(conn, maxHeaderBytes)}), request) //nolint:bodyclose // its body is the tunnel
	if err == nil && reply.StatusCode != http.StatusOK {
		err = fmt.Errorf("the upstream proxy answered %.80s", reply.Status)
	}
	return err
}

type byteReader struct{ io.Reader }

func (r byteReader) Read(data []byte) (int, error) { return r.Reader.Read(data[:min(1, len(data))]) }

// dialer implements [proxy.ContextDialer].
type dialer func(ctx context.Context, network, address string) (net.Conn, error)

func (d dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return d(ctx, network, address)
}

func (d dialer) Dial(network, address string) (net.Conn, error) {
	return d(context.Background(), network, address)
}
