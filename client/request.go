package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// maxErrorReply bounds what is read of a refusal, which may come from a proxy.
const maxErrorReply = 64 << 10

// request is one call of the HTTP API.
type request struct {
	method string
	path   string // already escaped
	query  url.Values
	json   any       // the body, to be encoded
	raw    io.Reader // the body, as it is; the caller keeps the job of closing it
	whole  bool      // the reply is read to its end before any of it is used
}

// fetch makes a request and decodes its reply.
func fetch[T any](ctx context.Context, c *Client, r request) (T, error) {
	var value T
	data, err := c.read(ctx, r)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(data, &value); err != nil {
		return value, c.garbled(err)
	}
	return value, nil
}

// read makes a request and returns all of its reply.
func (c *Client) read(ctx context.Context, r request) ([]byte, error) {
	r.whole = true
	reply, err := c.open(ctx, r)
	if err != nil {
		return nil, err
	}
	defer reply.Close()
	if body, inMemory := reply.(wholeBody); inMemory {
		return body.Bytes(), nil
	}
	data, err := io.ReadAll(reply)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	return data, nil
}

// do makes a request whose reply says nothing but that it worked.
func (c *Client) do(ctx context.Context, r request) error {
	r.whole = true
	reply, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	return reply.Close()
}

// open makes a request and returns the body of its reply, unless that is a refusal.
func (c *Client) open(ctx context.Context, r request) (io.ReadCloser, error) {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	var transport http.RoundTripper = c.transport
	if r.whole && r.raw == nil && c.direct.dial != nil {
		transport = &c.direct
	}
	// The API never redirects, and the token must not follow anyone who does.
	reply, err := transport.RoundTrip(req)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if reply.StatusCode >= http.StatusMultipleChoices {
		defer reply.Body.Close()
		return nil, c.refusal(reply)
	}
	return reply.Body, nil
}

func (c *Client) prepare(ctx context.Context, r request) (*http.Request, error) {
	target := c.base + r.path
	if len(r.query) > 0 {
		target += "?" + r.query.Encode()
	}
	body, contentType := r.raw, "application/octet-stream"
	if _, closes := body.(io.Closer); closes {
		body = io.NopCloser(body)
	}
	if r.json != nil {
		if err := checkText(r.json); err != nil {
			return nil, err
		}
		var encoded bytes.Buffer
		encoder := json.NewEncoder(&encoded)
		encoder.SetEscapeHTML(false) // it would make six bytes of each < and >
		if err := encoder.Encode(r.json); err != nil {
			return nil, api.Errorf(api.Invalid, "encode the request: %v", err)
		}
		data := bytes.TrimSuffix(encoded.Bytes(), []byte("\n"))
		if api.Size(len(data)) > api.MaxRequest {
			return nil, api.Errorf(api.TooLarge, "the request is larger than %v", api.MaxRequest)
		}
		body, contentType = bytes.NewReader(data), "application/json"
	}
	req, err := http.NewRequestWithContext(ctx, r.method, target, body)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	req.Header.Set("User-Agent", "fumehood/"+api.Version)
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return req, nil
}

func (c *Client) refusal(reply *http.Response) error {
	data, _ := io.ReadAll(io.LimitReader(reply.Body, maxErrorReply)) // a part is still worth showing
	if refused := new(api.Error); json.Unmarshal(data, refused) == nil && refused.Code != "" {
		return refused
	}
	foreign := api.Errorf(api.Unavailable, "%s answered %s: %.200q", c.address, reply.Status, bytes.TrimSpace(data))
	switch reply.StatusCode {
	case http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return &linkError{reason: foreign, connected: true} // a proxy has lost the daemon
	default:
		return foreign.WithHint("check the daemon's URL, and whether it starts with http or https")
	}
}

// explain turns a failure to send a request, or to read its reply, into an API error.
func (c *Client) explain(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if known, ok := errors.AsType[*api.Error](err); ok {
		return known
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return api.Errorf(api.Unavailable, "the daemon at %s is not trusted: %v", c.address, err).
			WithHint("set FUMEHOOD_CA_FILE to the certificate that signed the daemon's, and use a name that it covers")
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return api.Errorf(api.Unavailable, "%s does not speak TLS", c.address).WithHint("if it serves plain HTTP, use http://")
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		absent := api.Errorf(api.Unavailable, "no daemon answers at %s: %v", c.address, op.Err)
		if errors.Is(err, fs.ErrPermission) {
			return absent.WithHint("the socket is its owner's alone; use a FUMEHOOD_HOME of your own")
		}
		return &linkError{reason: absent.WithHint("start one there with: fumehood serve")}
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return api.Errorf(api.Invalid, "%v", unreadable) // the caller's own file, being sent
	}
	return &linkError{reason: api.Errorf(api.Unavailable, "lost the daemon at %s: %v", c.address, err), connected: true}
}

func (c *Client) garbled(err error) error {
	return api.Errorf(api.Internal, "%s sent a reply that is not Fumehood's: %v", c.address, err)
}
