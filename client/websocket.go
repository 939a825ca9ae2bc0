package client

import (
	"context"
	"net/http"

	"github.com/coder/websocket"
)

func (c *Client) dialWebSocket(ctx context.Context, r request) (*websocket.Conn, error) {
	req, err := c.prepare(ctx, r)
	if err != nil {
		return nil, err
	}
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse } // the token must not follow
	options := &websocket.DialOptions{HTTPClient: &http.Client{Transport: c.transport, CheckRedirect: stay}, HTTPHeader: req.Header}
	conn, reply, err := websocket.Dial(ctx, req.URL.String(), options) //nolint:bodyclose // Dial closes it
	switch {
	case err == nil:
		conn.SetReadLimit(-1)
		return conn, nil
	case reply != nil && reply.StatusCode != http.StatusSwitchingProtocols:
		return nil, c.refusal(reply)
	}
	return nil, c.explain(ctx, err)
}
