package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
)

// Create makes a sandbox and starts it, pulling its image if that is missing.
func (c *Client) Create(ctx context.Context, spec api.Spec) (api.Sandbox, error) {
	return fetch[api.Sandbox](ctx, c, request{method: http.MethodPost, path: "/v1/sandboxes", json: spec})
}

// List returns the sandboxes that match all labels, each written "K" or "K=V".
func (c *Client) List(ctx context.Context, labels ...string) ([]api.Sandbox, error) {
	return fetch[[]api.Sandbox](ctx, c, request{method: http.MethodGet, path: "/v1/sandboxes", query: url.Values{"label": labels}})
}

// Box is a handle on one sandbox.
type Box struct {
	client *Client
	name   string
}

// Box returns a handle on the sandbox with this name or id, and asks nothing.
func (c *Client) Box(nameOrID string) Box { return Box{client: c, name: nameOrID} }

// Info describes the sandbox.
func (b Box) Info(ctx context.Context) (api.Sandbox, error) {
	return fetch[api.Sandbox](ctx, b.client, request{method: http.MethodGet, path: b.route("")})
}

// Start starts a stopped sandbox.
func (b Box) Start(ctx context.Context) (api.Sandbox, error) { return b.change(ctx, "/start", nil) }

// Stop ends the sandbox's processes and keeps its files.
func (b Box) Stop(ctx context.Context) (api.Sandbox, error) { return b.change(ctx, "/stop", nil) }

// Pause freezes the sandbox's processes.
func (b Box) Pause(ctx context.Context) (api.Sandbox, error) { return b.change(ctx, "/pause", nil) }

// Sleep moves the sandbox's processes to disk, until the next call wakes them.
func (b Box) Sleep(ctx context.Context) (api.Sandbox, error) { return b.change(ctx, "/sleep", nil) }

// Resume lets a paused sandbox go on.
func (b Box) Resume(ctx context.Context) (api.Sandbox, error) { return b.change(ctx, "/resume", nil) }

// Renew sets how long the sandbox lasts from now. Zero keeps it until it is removed.
func (b Box) Renew(ctx context.Context, ttl time.Duration) (api.Sandbox, error) {
	return b.change(ctx, "/renew", api.Renewal{TTL: api.Duration(ttl)})
}

// Remove destroys the sandbox, with its processes and its files.
func (b Box) Remove(ctx context.Context) error {
	return b.client.do(ctx, request{method: http.MethodDelete, path: b.route("")})
}

// Stats says what the sandbox uses now.
func (b Box) Stats(ctx context.Context) (api.Stats, error) {
	return fetch[api.Stats](ctx, b.client, request{method: http.MethodGet, path: b.route("/stats")})
}

// Timeline returns every action taken in the sandbox, oldest first.
func (b Box) Timeline(ctx context.Context) ([]api.Step, error) {
	return fetch[[]api.Step](ctx, b.client, request{method: http.MethodGet, path: b.route("/timeline")})
}

func (b Box) change(ctx context.Context, action string, body any) (api.Sandbox, error) {
	return fetch[api.Sandbox](ctx, b.client, request{method: http.MethodPost, path: b.route(action), json: body})
}

// route returns the path of a route beneath the sandbox's.
func (b Box) route(rest string) string { return "/v1/sandboxes/" + segment(b.name) + rest }

// segment escapes a name so that it stays one step of a path, even if it is
// empty or "..". The daemon then says that it knows no such thing.
func segment(name string) string {
	if name == "" {
		return "%20"
	}
	return strings.ReplaceAll(url.PathEscape(name), ".", "%2E")
}
