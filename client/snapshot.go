package client

import (
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

// Snapshot keeps the sandbox as it is now.
func (b Box) Snapshot(ctx context.Context, spec api.SnapshotSpec) (api.Snapshot, error) {
	return fetch[api.Snapshot](ctx, b.client, request{method: http.MethodPost, path: b.route("/snapshots"), json: spec})
}

// Snapshots lists the sandbox's own, oldest first.
func (b Box) Snapshots(ctx context.Context) ([]api.Snapshot, error) {
	return fetch[[]api.Snapshot](ctx, b.client, request{method: http.MethodGet, path: b.route("/snapshots")})
}

// Rollback makes the sandbox what it was at a snapshot, or with "@N" after step N.
func (b Box) Rollback(ctx context.Context, to api.Rollback) (api.RolledBack, error) {
	return fetch[api.RolledBack](ctx, b.client, request{method: http.MethodPost, path: b.route("/rollback"), json: to})
}

// Fork makes independent copies of the sandbox, which are running.
func (b Box) Fork(ctx context.Context, fork api.Fork) ([]api.Sandbox, error) {
	return fetch[[]api.Sandbox](ctx, b.client, request{method: http.MethodPost, path: b.route("/fork"), json: fork})
}

// Diff lists the paths that differ between two points.
func (b Box) Diff(ctx context.Context, diff api.Diff) ([]api.Change, error) {
	return fetch[[]api.Change](ctx, b.client, b.diffRequest("/diff", diff))
}

// Patch returns the same as a patch for "git apply". The caller closes it.
func (b Box) Patch(ctx context.Context, diff api.Diff) (io.ReadCloser, error) {
	return b.client.open(ctx, b.diffRequest("/patch", diff))
}

func (b Box) diffRequest(route string, diff api.Diff) request {
	query := url.Values{"from": {diff.From}, "to": {diff.To}, "path": diff.Paths}
	return request{method: http.MethodGet, path: b.route(route), query: query}.with("ignored", diff.Ignored)
}

// Apply writes the changes in the sandbox's cow mounts to their sources.
func (b Box) Apply(ctx context.Context, apply api.Apply) (api.Applied, error) {
	return fetch[api.Applied](ctx, b.client, request{method: http.MethodPost, path: b.route("/apply"), json: apply})
}

// Follow yields each step past the first after once it has ended, until the
// sandbox is removed.
func (b Box) Follow(ctx context.Context, after int) iter.Seq2[api.Step, error] {
	return func(yield func(api.Step, error) bool) {
		lines, err := b.client.openLines(ctx, request{method: http.MethodGet, path: b.route("/timeline/stream"), query: url.Values{"after": {strconv.Itoa(after)}}})
		if err != nil {
			yield(api.Step{}, err)
			return
		}
		defer lines.close()
		for err == nil {
			var step api.Step
			if err = lines.next(ctx, &step); step.Step == 0 && step.Error != nil {
				err = step.Error
			}
			if errors.Is(err, io.EOF) || !yield(step, err) {
				return
			}
		}
	}
}

// Snapshots lists all of the tenant's, oldest first.
func (c *Client) Snapshots(ctx context.Context) ([]api.Snapshot, error) {
	return fetch[[]api.Snapshot](ctx, c, request{method: http.MethodGet, path: "/v1/snapshots"})
}

// Snapshot describes the one that has an id or a name, or is BOX:NAME.
func (c *Client) Snapshot(ctx context.Context, ref string) (api.Snapshot, error) {
	return fetch[api.Snapshot](ctx, c, request{method: http.MethodGet, path: "/v1/snapshots/" + segment(ref)})
}

// RemoveSnapshot removes one. Sandboxes that were made from it are not affected.
func (c *Client) RemoveSnapshot(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/snapshots/" + segment(ref)})
}

// DiskUse says what the tenant's snapshots, logs and recordings take.
func (c *Client) DiskUse(ctx context.Context) (api.DiskUse, error) {
	return fetch[api.DiskUse](ctx, c, request{method: http.MethodGet, path: "/v1/disk"})
}

// Collect frees now what no snapshot or sandbox needs, and says what is left.
func (c *Client) Collect(ctx context.Context) (api.DiskUse, error) {
	return fetch[api.DiskUse](ctx, c, request{method: http.MethodPost, path: "/v1/disk/collect"})
}
