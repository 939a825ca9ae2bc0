package windows

import (
	"context"
	"errors"
	"image"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// focusLimit is how long a program that sets its own focus may take to do so.
const focusLimit = 2 * time.Second

// Values in messages to the window manager.
const (
	fromPager   = 2 // it obeys a pager where it would refuse a program
	removeState = 0
	addState    = 1
	iconicState = 3

	setPlace = fromPager<<12 | 0b0011<<8
	setSize  = fromPager<<12 | 0b1100<<8
)

// request is a message to the window manager about a window.
type request struct {
	kind xproto.Atom
	data [5]uint32
}

// Focus shows a window, raises it and gives it the keyboard.
func (m *Manager) Focus(ctx context.Context, w api.Window) (api.Window, error) {
	now, err := m.ask(ctx, w, m.activate())
	if err != nil {
		return now, err
	}
	refused := api.Errorf(api.TimedOut, "the window %s did not take the focus", name(w)).WithHint("a dialog of its own may have it")
	ctx, cancel := context.WithTimeoutCause(ctx, focusLimit, refused)
	defer cancel()
	err = m.until(ctx, func(all []window) (_ bool, err error) {
		now, err = pick(all, w)
		return now.Focused, err
	})
	return now, err
}

// Maximize shows a window as large as the screen, unless its size is fixed.
func (m *Manager) Maximize(ctx context.Context, w api.Window) (api.Window, error) {
	return m.ask(ctx, w, m.activate(), m.changeState(addState, m.atoms.tall, m.atoms.wide))
}

// Minimize hides a window until it is focused.
func (m *Manager) Minimize(ctx context.Context, w api.Window) (api.Window, error) {
	return m.ask(ctx, w, request{m.atoms.changeState, [5]uint32{iconicState}})
}

// Move puts a window's top left corner at a point.
func (m *Manager) Move(ctx context.Context, w api.Window, to image.Point) (api.Window, error) {
	place := func(at image.Point) (api.Window, error) {
		return m.reshape(ctx, w, [5]uint32{setPlace, uint32(at.X), uint32(at.Y)})
	}
	now, err := place(to)
	// The window's gravity decides which part of it, or of its frame, goes to that
	// place. A request may name another, but openbox forgets it, and the window jumps.
	if miss := image.Pt(now.X, now.Y).Sub(to); err == nil && miss != (image.Point{}) {
		return place(to.Sub(miss))
	}
	return now, err
}

// Resize gives a window the nearest size that its program allows.
func (m *Manager) Resize(ctx context.Context, w api.Window, size image.Point) (api.Window, error) {
	if min(size.X, size.Y) < 1 || max(size.X, size.Y) > api.MaxScreenSide {
		return api.Window{}, api.Errorf(api.Invalid, "a window cannot be %dx%d", size.X, size.Y).
			WithHint("each side takes 1 to %d pixels", api.MaxScreenSide)
	}
	return m.reshape(ctx, w, [5]uint32{setSize, 0, 0, uint32(size.X), uint32(size.Y)})
}

// CloseWindow does what the close button does, and waits for the window to go.
func (m *Manager) CloseWindow(ctx context.Context, w api.Window, limit time.Duration) error {
	if _, err := m.current(ctx, w); err != nil {
		return err
	}
	stayed := api.Errorf(api.TimedOut, "the window %s is still open after %s", name(w), limit).
		WithHint("its program may be asking whether to save")
	ctx, cancel := context.WithTimeoutCause(ctx, limit, stayed)
	defer cancel()
	if err := m.send(ctx, w, request{m.atoms.close, [5]uint32{xproto.TimeCurrentTime, fromPager}}); err != nil {
		return err
	}
	return m.until(ctx, func(all []window) (bool, error) {
		_, err := pick(all, w)
		return errors.Is(err, api.NotFound), nil
	})
}

// reshape first frees a window that fills the screen, which would not budge.
func (m *Manager) reshape(ctx context.Context, w api.Window, shape [5]uint32) (api.Window, error) {
	return m.ask(ctx, w,
		m.changeState(removeState, m.atoms.fullscreen, 0), m.changeState(removeState, m.atoms.tall, m.atoms.wide),
		request{m.atoms.moveResize, shape})
}

func (m *Manager) activate() request { return request{m.atoms.active, [5]uint32{fromPager}} }

func (m *Manager) changeState(how uint32, first, second xproto.Atom) request {
	return request{m.atoms.state, [5]uint32{how, uint32(first), uint32(second), fromPager}}
}

// ask returns w as it is when the window manager has dealt with the requests.
func (m *Manager) ask(ctx context.Context, w api.Window, requests ...request) (api.Window, error) {
	if err := m.send(ctx, w, requests...); err != nil {
		return api.Window{}, err
	}
	// The first wait is for the requests, and the second for the events that they
	// caused, from which the window manager learns where the focus went.
	for range 2 {
		if err := m.server.AwaitManager(ctx); err != nil {
			return api.Window{}, err
		}
	}
	return m.current(ctx, w)
}

// send returns when the X server has passed the requests on.
func (m *Manager) send(ctx context.Context, w api.Window, requests ...request) error {
	// A window manager that is being restarted would never get them.
	if err := m.server.AwaitManager(ctx); err != nil {
		return err
	}
	for _, r := range requests {
		message := xproto.ClientMessageEvent{
			Format: 32, Window: parseID(w.ID), Type: r.kind, Data: xproto.ClientMessageDataUnionData32New(r.data[:]),
		}
		xproto.SendEvent(m.conn, false, m.root, xproto.EventMaskSubstructureRedirect, string(message.Bytes()))
	}
	_, err := display.Await(ctx, xproto.GetInputFocus(m.conn).Reply)
	return err
}

func (m *Manager) current(ctx context.Context, w api.Window) (api.Window, error) {
	all, err := m.list(ctx)
	if err != nil {
		return api.Window{}, err
	}
	return pick(all, w)
}
