package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// response is a reply of the API, read to its end.
type response struct {
	Status int
	Body   string
}

// dial connects to the daemon's socket.
func (c cli) dial() net.Conn {
	c.t.Helper()
	_, err := c.client.Daemon(c.t.Context()) // it starts one
	must(c.t, err)
	conn, err := net.Dial("unix", c.socket())
	must(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// http calls a route as curl would.
func (c cli) http(method, route, body string, headers ...string) response {
	c.t.Helper()
	conn := c.dial()
	transport := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil }}
	return request(c.t, transport, method, "http://localhost"+route, body, headers...)
}

// request sends headers that are written as "Name: value".
func request(t *testing.T, transport http.RoundTripper, method, url, body string, headers ...string) response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	resp, err := (&http.Client{Transport: transport, Timeout: patience}).Do(req)
	must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	must(t, err)
	return response{resp.StatusCode, string(text)}
}
