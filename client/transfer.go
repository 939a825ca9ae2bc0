package client

import (
	"context"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// PushSnapshot sends a remote what it lacks of a snapshot.
func (c *Client) PushSnapshot(ctx context.Context, ref string, transfer api.Transfer) (api.Transferred, error) {
	return fetch[api.Transferred](ctx, c, request{method: http.MethodPost, path: "/v1/snapshots/" + segment(ref) + "/push", json: transfer})
}

// PullSnapshot adds a remote's snapshot to the tenant's, under the same name.
func (c *Client) PullSnapshot(ctx context.Context, transfer api.Transfer) (api.Transferred, error) {
	return fetch[api.Transferred](ctx, c, request{method: http.MethodPost, path: "/v1/remote/pull", json: transfer})
}

// RemoteSnapshots lists those that a remote has, oldest first. They have no ids.
func (c *Client) RemoteSnapshots(ctx context.Context, remote api.Remote) ([]api.Snapshot, error) {
	return fetch[[]api.Snapshot](ctx, c, request{method: http.MethodPost, path: "/v1/remote/list", json: remote})
}
