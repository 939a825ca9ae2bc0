package client

import (
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// Python runs code in the sandbox's default Python context, whose state lasts.
func (b Box) Python(ctx context.Context, code string) (api.CellResult, error) {
	return b.RunCell(ctx, api.Cell{Code: code})
}

// RunCell runs code in any context. What the code raises is in the result, and is
// not an error of the call. If ctx ends first, the cell is interrupted.
func (b Box) RunCell(ctx context.Context, cell api.Cell) (api.CellResult, error) {
	return fetch[api.CellResult](ctx, b.client, request{method: http.MethodPost, path: b.route("/python"), json: cell})
}

// StreamCell is like [Box.RunCell], but passes each event to take as it comes, the
// end included. If take fails, the cell is interrupted.
func (b Box) StreamCell(ctx context.Context, cell api.Cell, take func(api.CellEvent) error) (*api.CellOutcome, error) {
	lines, err := b.client.openLines(ctx, request{method: http.MethodPost, path: b.route("/python/stream"), json: cell})
	if err != nil {
		return nil, err
	}
	for {
		var event api.CellEvent
		switch err = lines.next(ctx, &event); {
		case errors.Is(err, io.EOF):
			err = b.client.explain(ctx, io.ErrUnexpectedEOF)
		case err != nil:
		case event.Error != nil:
			err = event.Error
		default:
			err = take(event)
		}
		if err != nil {
			lines.close()
			return nil, err
		}
		if event.End != nil {
			lines.release()
			return event.End, nil
		}
	}
}

// CreateContext starts another interpreter, and returns once it is ready.
func (b Box) CreateContext(ctx context.Context, spec api.ContextSpec) (api.Context, error) {
	return fetch[api.Context](ctx, b.client, request{method: http.MethodPost, path: b.route("/contexts"), json: spec})
}

// Contexts lists the sandbox's, oldest first.
func (b Box) Contexts(ctx context.Context) ([]api.Context, error) {
	return fetch[[]api.Context](ctx, b.client, request{method: http.MethodGet, path: b.route("/contexts")})
}

// InterruptContext does to the running cell, if there is one, what Ctrl-C does.
func (b Box) InterruptContext(ctx context.Context, name string) (api.Context, error) {
	return fetch[api.Context](ctx, b.client, request{method: http.MethodPost, path: b.route("/contexts/" + segment(name) + "/interrupt")})
}

// RestartContext gives a context a new interpreter, and ends all that the old one started.
func (b Box) RestartContext(ctx context.Context, name string) (api.Context, error) {
	return fetch[api.Context](ctx, b.client, request{method: http.MethodPost, path: b.route("/contexts/" + segment(name) + "/restart")})
}

// RemoveContext ends a context's interpreter, with all that it started.
func (b Box) RemoveContext(ctx context.Context, name string) error {
	return b.client.do(ctx, request{method: http.MethodDelete, path: b.route("/contexts/" + segment(name))})
}
