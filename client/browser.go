package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/coder/websocket"

	"github.com/fumehood/fumehood/api"
)

// Browser is a handle on a sandbox's browser, which starts at its first use.
type Browser struct {
	box      Box
	settings api.BrowserSettings
}

// Browser acts on the browser. It is on the sandbox's desktop, if there is one.
func (b Box) Browser() Browser { return Browser{box: b} }

// With returns a handle whose settings come before the sandbox's.
func (b Browser) With(settings api.BrowserSettings) Browser {
	return Browser{box: b.box, settings: settings}
}

// Do carries out actions in order, in one round trip and as one step. If one
// fails, the rest are left out.
func (b Browser) Do(ctx context.Context, actions ...api.BrowserAction) (api.BrowserReply, error) {
	batch := api.BrowserBatch{Actions: actions, BrowserSettings: b.settings}
	return fetch[api.BrowserReply](ctx, b.box.client, request{method: http.MethodPost, path: b.box.route("/browser"), json: batch})
}

// Open loads a page in the current tab.
func (b Browser) Open(ctx context.Context, url string) error {
	_, err := b.Do(ctx, api.BrowserAction{Type: api.BrowserOpen, URL: url})
	return err
}

// Eval runs JavaScript in the current tab, and decodes its value as JSON.
func (b Browser) Eval(ctx context.Context, script string, value any) error {
	reply, err := b.Do(ctx, api.BrowserAction{Type: api.BrowserEval, Script: script})
	if err != nil {
		return err
	}
	if len(reply.Results) == 0 {
		return b.box.client.garbled(io.ErrUnexpectedEOF)
	}
	if len(reply.Results[0].Value) == 0 {
		return nil
	}
	return json.Unmarshal(reply.Results[0].Value, value)
}

// DevTools opens the WebSocket of the browser's DevTools protocol.
func (b Browser) DevTools(ctx context.Context) (*websocket.Conn, error) {
	return b.box.client.dialWebSocket(ctx, request{path: b.box.route("/browser/devtools")})
}
