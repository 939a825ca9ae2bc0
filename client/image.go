package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// Images returns the images that are here.
func (c *Client) Images(ctx context.Context) ([]api.Image, error) {
	return fetch[[]api.Image](ctx, c, request{method: http.MethodGet, path: "/v1/images"})
}

// PullImage fetches an image from its registry, or builds a built-in one. If
// progress is not nil, it is told how far that has come.
func (c *Client) PullImage(ctx context.Context, pull api.Pull, progress func(api.PullEvent)) (api.Image, error) {
	lines, err := c.openLines(ctx, request{method: http.MethodPost, path: "/v1/images/pull", json: pull})
	if err != nil {
		return api.Image{}, err
	}
	return awaitImage(ctx, lines, progress, func(event api.PullEvent) (*api.Image, *api.Error) { return event.Image, event.Error })
}

// ImportImages adds the images in a "docker save" archive, an OCI archive or a
// tarball of a root. Ref names the image; it may be empty if the archive does.
func (c *Client) ImportImages(ctx context.Context, ref string, archive io.Reader) ([]api.Image, error) {
	return fetch[[]api.Image](ctx, c, request{method: http.MethodPost, path: "/v1/images/import", query: url.Values{"ref": {ref}}, raw: archive})
}

// RemoveImage removes an image.
func (c *Client) RemoveImage(ctx context.Context, ref string) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/images", query: url.Values{"ref": {ref}}})
}
