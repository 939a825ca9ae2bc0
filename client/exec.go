package client

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"github.com/fumehood/fumehood/api"
)

// Run runs a command in a throwaway sandbox, and returns its output as text.
// If ctx ends first, the sandbox is removed with all that runs in it.
func (c *Client) Run(ctx context.Context, run api.Run) (api.Result, error) {
	return fetch[api.Result](ctx, c, request{method: http.MethodPost, path: "/v1/run", json: run})
}

// RunStream is like [Client.Run], but returns once the command has started.
// Closing the stream before its end removes the sandbox.
func (c *Client) RunStream(ctx context.Context, run api.Run) (*Stream, error) {
	s := &Stream{ctx: ctx, client: c, follow: !run.Background, background: run.Background}
	if err := s.connect(request{method: http.MethodPost, path: "/v1/run/stream", json: run}); err != nil {
		return nil, err
	}
	return s, nil
}

// Exec runs a command and returns its output as text. If ctx ends first, the
// command goes on; to bound it, give it a Timeout.
func (b Box) Exec(ctx context.Context, command api.Command) (api.Result, error) {
	return fetch[api.Result](ctx, b.client, request{method: http.MethodPost, path: b.route("/exec"), json: command})
}

// ExecStream is like [Box.Exec], but returns once the command has started. The
// command runs once, even if the daemon dies before it can say so.
func (b Box) ExecStream(ctx context.Context, command api.Command) (*Stream, error) {
	if command.IdempotencyKey == "" {
		command.IdempotencyKey = rand.Text()
	}
	s := &Stream{ctx: ctx, client: b.client, follow: !command.Background, background: command.Background}
	connect := func() error {
		return s.connect(request{method: http.MethodPost, path: b.route("/exec/stream"), json: command})
	}
	err := connect()
	// A daemon that was not there in the first place is not worth waiting for.
	if link, ok := errors.AsType[*linkError](err); ok && link.connected {
		err = retry(ctx, time.Now().Add(b.client.patience), err, connect)
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}
