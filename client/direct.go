package client

import (
	"bufio"
	"bytes"
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
)

// directTransport makes whole calls to a local daemon on the caller's goroutine.
// http.Transport passes each between three, which is a tenth of a short command.
type directTransport struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)

	mu   sync.Mutex
	idle []*directConn
}

type directConn struct {
	net.Conn
	buffers  *bufio.ReadWriter
	lastUsed time.Time
}

// RoundTrip reads the whole reply. A request's body must be one that can be had again.
func (t *directTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	for {
		conn, err := t.take(req.Context())
		if err != nil {
			return nil, err
		}
		reply, sent, err := t.exchange(conn, req)
		// A Unix socket whose daemon has gone refuses the write, so nothing runs twice.
		if sent || conn.lastUsed.IsZero() || req.Context().Err() != nil {
			return reply, err
		}
		if req.GetBody != nil {
			req.Body, _ = req.GetBody() // of bytes in memory
		}
	}
}

func (t *directTransport) exchange(conn *directConn, req *http.Request) (reply *http.Response, sent bool, err error) {
	stop := context.AfterFunc(req.Context(), func() { _ = conn.Close() })
	defer func() { t.release(conn, stop() && err == nil && !reply.Close) }()
	if err := req.Write(conn.buffers); err != nil {
		return nil, false, err
	}
	if err := conn.buffers.Flush(); err != nil {
		return nil, false, err
	}
	if reply, err = http.ReadResponse(conn.buffers.Reader, req); err != nil {
		return nil, true, err
	}
	defer reply.Body.Close()
	body := bytes.NewBuffer(make([]byte, 0, min(max(reply.ContentLength, 0), int64(api.MaxResults))+bytes.MinRead))
	if _, err := body.ReadFrom(reply.Body); err != nil {
		return nil, true, err
	}
	reply.Body = wholeBody{body}
	return reply, true, nil
}

// wholeBody is a reply that need not be copied again, as a screenshot would feel.
type wholeBody struct{ *bytes.Buffer }

func (wholeBody) Close() error { return nil }

func (t *directTransport) take(ctx context.Context) (*directConn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t.mu.Lock()
	var conn *directConn
	if last := len(t.idle) - 1; last >= 0 {
		conn, t.idle = t.idle[last], t.idle[:last]
	}
	t.mu.Unlock()
	if conn != nil && time.Since(conn.lastUsed) < idleTimeout {
		return conn, nil
	}
	if conn != nil {
		_ = conn.Close()
		t.closeIdle() // the others are older still
	}
	raw, err := t.dial(ctx, "", "")
	if err != nil {
		return nil, err
	}
	return &directConn{Conn: raw, buffers: bufio.NewReadWriter(bufio.NewReader(raw), bufio.NewWriter(raw))}, nil
}

func (t *directTransport) release(conn *directConn, reusable bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !reusable || len(t.idle) >= maxIdle {
		_ = conn.Close()
		return
	}
	t.idle = append(t.idle, &directConn{conn.Conn, conn.buffers, time.Now()})
}

func (t *directTransport) closeIdle() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, conn := range t.idle {
		_ = conn.Close()
	}
	t.idle = nil
}
