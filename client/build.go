package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// BuildImage builds an image from a Dockerfile. files is the context as a tar
// archive, such as [PackContext] writes; it may be nil, as may progress.
func (c *Client) BuildImage(ctx context.Context, build api.Build, files io.Reader, progress func(api.BuildEvent)) (api.Image, error) {
	if err := checkText(build); err != nil {
		return api.Image{}, err
	}
	line, err := json.Marshal(build)
	if err != nil {
		return api.Image{}, api.Errorf(api.Invalid, "encode the request: %v", err)
	}
	var body io.Reader = bytes.NewReader(append(line, '\n'))
	if files != nil {
		body = io.MultiReader(body, files)
	}
	lines, err := c.openLines(ctx, request{method: http.MethodPost, path: "/v1/images/build", raw: body})
	if err != nil {
		return api.Image{}, err
	}
	return awaitImage(ctx, lines, progress, func(event api.BuildEvent) (*api.Image, *api.Error) { return event.Image, event.Error })
}

// awaitImage passes events to progress, until ending finds that one is the last.
func awaitImage[Event any](ctx context.Context, lines *lines, progress func(Event), ending func(Event) (*api.Image, *api.Error)) (api.Image, error) {
	for {
		var event Event
		err := lines.next(ctx, &event)
		switch image, failure := ending(event); {
		case errors.Is(err, io.EOF):
			err = lines.client.explain(ctx, io.ErrUnexpectedEOF)
		case err != nil:
		case failure != nil:
			err = failure
		case image != nil:
			lines.release()
			return *image, nil
		case progress != nil:
			progress(event)
		}
		if err != nil {
			lines.close()
			return api.Image{}, err
		}
	}
}

// ClearBuildCache forgets the cached steps of builds. Images are not touched.
func (c *Client) ClearBuildCache(ctx context.Context) error {
	return c.do(ctx, request{method: http.MethodDelete, path: "/v1/images/build-cache"})
}

// ExportImage returns an image as an OCI archive. The caller closes it.
func (c *Client) ExportImage(ctx context.Context, ref string) (io.ReadCloser, error) {
	return c.open(ctx, request{method: http.MethodGet, path: "/v1/images/export", query: url.Values{"ref": {ref}}})
}
