package desktop

import (
	"cmp"
	"context"
	"image"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/keys"
)

func (t *turn) mouse(ctx context.Context, a *api.DesktopAction, _ *api.DesktopResult) error {
	at, err := t.place(ctx, a)
	if err != nil {
		return err
	}
	path := make([]image.Point, len(a.Path))
	for i, point := range a.Path {
		if path[i], err = t.scale().point(point); err != nil {
			return err
		}
	}
	button := cmp.Or(a.Button, "left")
	do := func() error {
		switch a.Type {
		case api.DesktopMove:
			return t.devices.Move(*at)
		case api.DesktopClick:
			return t.devices.Click(ctx, at, button, cmp.Or(a.Count, 1))
		case api.DesktopScroll:
			return t.devices.Scroll(ctx, at, a.DX, a.DY)
		case api.DesktopDrag:
			return t.devices.Drag(ctx, path, button)
		default:
			return t.devices.Button(at, button, a.Type == api.DesktopMouseDown)
		}
	}
	if a.Keys == "" {
		return do()
	}
	chord, err := keys.ParseChord(a.Keys)
	if err != nil {
		return err
	}
	return t.devices.Holding(ctx, chord, do)
}

// place returns nil for where the pointer is.
func (t *turn) place(ctx context.Context, a *api.DesktopAction) (*image.Point, error) {
	if a.X != nil {
		at, err := t.scale().point(api.Point{X: *a.X, Y: *a.Y})
		return &at, err
	}
	if a.Ref == "" {
		return nil, nil
	}
	bus, err := t.desktop.bus()
	if err != nil {
		return nil, err
	}
	if err := t.uncover(ctx, bus.WindowOf(a.Ref)); err != nil {
		return nil, err
	}
	bounds, err := bus.Locate(ctx, a.Ref)
	if err != nil {
		return nil, err
	}
	if bounds = bounds.Intersect(image.Rectangle{Max: t.screen.Size()}); bounds.Empty() {
		return nil, api.Errorf(api.Conflict, "the element %.40s is off the screen", a.Ref).WithHint("scroll to it, or move its window")
	}
	return new(bounds.Min.Add(bounds.Size().Div(2))), nil
}

// uncover keeps a click that is meant for a window from landing on one above it.
func (t *turn) uncover(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	window, err := t.windows.Find(ctx, id)
	if err == nil && !window.Focused {
		_, err = t.windows.Focus(ctx, window)
	}
	return err
}

func (t *turn) keyboard(ctx context.Context, a *api.DesktopAction, _ *api.DesktopResult) error {
	if a.Type == api.DesktopType {
		return t.devices.Type(ctx, a.Text, time.Duration(a.Delay))
	}
	if a.Type == api.DesktopRelease {
		return t.devices.Release()
	}
	chord, err := keys.ParseChord(a.Keys)
	switch {
	case err != nil:
		return err
	case a.Type == api.DesktopKeyDown:
		return t.devices.Down(ctx, chord)
	case a.Type == api.DesktopKeyUp:
		return t.devices.Up(ctx, chord)
	}
	return t.devices.Press(ctx, chord, cmp.Or(a.Count, 1), time.Duration(a.Duration))
}

func (t *turn) getClipboard(ctx context.Context, _ *api.DesktopAction, r *api.DesktopResult) (err error) {
	r.Text, err = t.clipboard.Get(ctx)
	return err
}

func (t *turn) setClipboard(ctx context.Context, a *api.DesktopAction, _ *api.DesktopResult) error {
	return t.clipboard.Set(ctx, a.Text)
}
