package client

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"

	"github.com/coder/websocket"

	"github.com/fumehood/fumehood/api"
)

// Desktop is a handle on a sandbox's screen.
type Desktop struct {
	box  Box
	size api.Resolution
}

// Desktop acts on the screen of a sandbox that was created with one.
func (b Box) Desktop() Desktop { return Desktop{box: b} }

// At returns a handle for a caller who sees the screen at another size, and gives
// and gets coordinates in that.
func (d Desktop) At(size api.Resolution) Desktop { return Desktop{box: d.box, size: size} }

// Do carries out actions in order, in one round trip and as one step. If one fails
// or ctx ends, the rest are left out and every key is released.
func (d Desktop) Do(ctx context.Context, actions ...api.DesktopAction) (api.DesktopReply, error) {
	batch := api.DesktopBatch{Actions: actions, Size: d.size}
	return fetch[api.DesktopReply](ctx, d.box.client, request{method: http.MethodPost, path: d.box.route("/desktop"), json: batch})
}

// Click clicks the left button.
func (d Desktop) Click(ctx context.Context, x, y int) error {
	_, err := d.Do(ctx, api.DesktopAction{Type: api.DesktopClick, X: &x, Y: &y})
	return err
}

// Type types any text.
func (d Desktop) Type(ctx context.Context, text string) error {
	_, err := d.Do(ctx, api.DesktopAction{Type: api.DesktopType, Text: text})
	return err
}

// Key presses a chord such as "ctrl+s".
func (d Desktop) Key(ctx context.Context, chord string) error {
	_, err := d.Do(ctx, api.DesktopAction{Type: api.DesktopKey, Keys: chord})
	return err
}

// Screenshot returns a PNG, or the JPEG that shot asks for.
func (d Desktop) Screenshot(ctx context.Context, shot api.Shot) ([]byte, error) {
	if !d.size.IsZero() && shot.Region != nil { // only a batch scales coordinates
		reply, err := d.Do(ctx, api.DesktopAction{Type: api.DesktopScreenshot, Shot: shot})
		if err != nil {
			return nil, err
		}
		if len(reply.Results) == 0 || reply.Results[0].Picture == nil {
			return nil, d.box.client.garbled(io.ErrUnexpectedEOF)
		}
		return reply.Results[0].Picture.Data, nil
	}
	query := url.Values{}
	add := func(given bool, name, value string) {
		if given {
			query.Set(name, value)
		}
	}
	size := cmp.Or(shot.Size, d.size)
	add(!size.IsZero(), "size", size.String())
	add(shot.Format != "", "format", shot.Format)
	add(shot.Quality != 0, "quality", strconv.Itoa(shot.Quality))
	add(shot.Pointer, "pointer", "true")
	add(shot.Marks, "marks", "true")
	if shot.Region != nil {
		query.Set("region", shot.Region.String())
	}
	return d.box.client.read(ctx, request{method: http.MethodGet, path: d.box.route("/screenshot"), query: query})
}

// VNC opens an RFB stream that asks for no password. Without control it only shows.
func (d Desktop) VNC(ctx context.Context, control bool) (net.Conn, error) {
	conn, err := d.box.client.dialWebSocket(ctx, request{path: d.box.route("/desktop/vnc"), query: url.Values{"control": {strconv.FormatBool(control)}}})
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(ctx, conn, websocket.MessageBinary), nil
}

// Frame returns a screenshot that a step of the timeline names.
func (b Box) Frame(ctx context.Context, id string) ([]byte, error) {
	return b.client.read(ctx, request{method: http.MethodGet, path: b.route("/frames/" + segment(id))})
}
