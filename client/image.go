package client

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// Images returns the images that are here.
func (c *Client) Images(ctx context.Context) ([]api.Image, error) {
	return fetch[[]api.Image](ctx, c, request{method: http.MethodGet, path: "/v1/images"})
}

// PullImage fetches an image from its registry. If progress is not nil, it is
// told how far each layer has come.
func (c *Client) PullImage(ctx context.Context, pull api.Pull, progress func(api.PullEvent)) (api.Image, error) {
	lines, err := c.openLines(ctx, request{method: http.MethodPost, path: "/v1/images/pull", json: pull})
	if err != nil {
		return api.Image{}, err
	}
	for {
		var event api.PullEvent
		switch err = lines.next(ctx, &event); {
		case errors.Is(err, io.EOF):
			err = c.explain(ctx, io.ErrUnexpectedEOF)
		case err != nil:
		case event.Error != nil:
			err = event.Error
		case event.Image != nil:
			lines.release()
			return *event.Image, nil
		case progress != nil:
			progress(event)
		}
		if err != nil {
			lines.close()
			return api.Image{}, err
		}
	}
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
