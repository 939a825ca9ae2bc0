package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/fumehood/fumehood/api"
)

// Usage returns the hours from the one that has since, up to until. Either may be
// zero. Over the daemon's socket it has every tenant's, and else the token's own.
func (c *Client) Usage(ctx context.Context, since, until time.Time) ([]api.Usage, error) {
	query := url.Values{}
	for name, moment := range map[string]time.Time{"since": since, "until": until} {
		if !moment.IsZero() {
			query.Set(name, moment.Format(time.RFC3339))
		}
	}
	return fetch[[]api.Usage](ctx, c, request{method: http.MethodGet, path: "/v1/usage", query: query})
}

// Quotas is like [Client.Usage] in whose it returns.
func (c *Client) Quotas(ctx context.Context) ([]api.Quota, error) {
	return fetch[[]api.Quota](ctx, c, request{method: http.MethodGet, path: "/v1/quotas"})
}

// SetQuota sets that of a tenant, or of [api.EveryTenant]. It works only over the daemon's socket.
func (c *Client) SetQuota(ctx context.Context, tenant string, limit api.Allowance) error {
	return c.do(ctx, request{method: http.MethodPut, path: "/v1/quotas/" + segment(tenant), json: limit})
}

// RemoveQuota undoes [Client.SetQuota].
func (c *Client) RemoveQuota(ctx context.Context, tenant string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/quotas/" + segment(tenant)})
}
