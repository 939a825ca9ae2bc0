package windows

import (
	"bytes"
	"context"
	"errors"
	"image"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const (
	// blankLimit is how long a window may stay of one colour before that is taken to
	// be its look, and restlessLimit how long it may then keep changing.
	blankLimit    = 3 * time.Second
	restlessLimit = 500 * time.Millisecond
	glancePause   = 50 * time.Millisecond
)

// present makes a new window ready for use. One that refuses the focus, such as a
// clock, is as ready as it gets.
func (m *Manager) present(ctx context.Context, w api.Window) (api.Window, error) {
	if _, err := m.Focus(ctx, w); err != nil && !errors.Is(err, api.TimedOut) {
		return api.Window{}, err
	}
	var last []byte
	for deadline := time.Now().Add(blankLimit); ; {
		now, err := m.current(ctx, w)
		if err != nil {
			return api.Window{}, err
		}
		pixels, err := m.glance(ctx, now.Rect)
		if err != nil {
			return api.Window{}, err
		}
		if !isBlank(pixels) {
			if bytes.Equal(pixels, last) {
				return now, nil
			} else if time.Until(deadline) > restlessLimit {
				deadline = time.Now().Add(restlessLimit)
			}
		}
		if time.Now().After(deadline) {
			return now, nil
		}
		last = pixels
		time.Sleep(glancePause)
	}
}

// glance returns what the screen shows in an area. Only pixels tell that a window has
// painted: X reports the filling of its background as drawing too.
func (m *Manager) glance(ctx context.Context, r api.Rect) ([]byte, error) {
	const allPlanes = 1<<32 - 1
	area := image.Rect(r.X, r.Y, r.X+r.Width, r.Y+r.Height).Intersect(image.Rectangle{Max: m.server.Size()})
	reply, err := display.Await(ctx, xproto.GetImage(m.conn, xproto.ImageFormatZPixmap, xproto.Drawable(m.root),
		int16(area.Min.X), int16(area.Min.Y), uint16(area.Dx()), uint16(area.Dy()), allPlanes).Reply)
	if _, shrunk := errors.AsType[xproto.MatchError](err); shrunk {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return reply.Data, nil
}

// isBlank reports whether each pixel is like the next.
func isBlank(pixels []byte) bool {
	const size = 4
	return len(pixels) < size || bytes.Equal(pixels[size:], pixels[:len(pixels)-size])
}
