package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// CreatePool returns once its first sandbox is ready. The rest follow in the
// background. A create or a run claims one by naming the pool in its spec.
func (c *Client) CreatePool(ctx context.Context, spec api.PoolSpec) (api.Pool, error) {
	return fetch[api.Pool](ctx, c, request{method: http.MethodPost, path: "/v1/pools", json: spec})
}

// Pools returns the tenant's pools, by name.
func (c *Client) Pools(ctx context.Context) ([]api.Pool, error) {
	return fetch[[]api.Pool](ctx, c, request{method: http.MethodGet, path: "/v1/pools"})
}

// Pool describes one.
func (c *Client) Pool(ctx context.Context, name string) (api.Pool, error) {
	return fetch[api.Pool](ctx, c, request{method: http.MethodGet, path: "/v1/pools/" + segment(name)})
}

// AwaitPool returns once a pool is full, or has a problem.
func (c *Client) AwaitPool(ctx context.Context, name string) (api.Pool, error) {
	return fetch[api.Pool](ctx, c, request{method: http.MethodGet, path: "/v1/pools/" + segment(name), query: url.Values{"wait": {"true"}}})
}

// RemovePool removes a pool and the sandboxes that wait in it. Claimed ones stay.
func (c *Client) RemovePool(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/pools/" + segment(name)})
}
