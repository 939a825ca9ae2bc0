package client

import (
	"context"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// SetSecret stores a secret, in place of any of the same name.
func (c *Client) SetSecret(ctx context.Context, name string, spec api.SecretSpec) (api.Secret, error) {
	return fetch[api.Secret](ctx, c, request{method: http.MethodPut, path: "/v1/secrets/" + segment(name), json: spec})
}

// Secrets returns the secrets, without their values.
func (c *Client) Secrets(ctx context.Context) ([]api.Secret, error) {
	return fetch[[]api.Secret](ctx, c, request{method: http.MethodGet, path: "/v1/secrets"})
}

// RemoveSecret removes a secret.
func (c *Client) RemoveSecret(ctx context.Context, name string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/secrets/" + segment(name)})
}
