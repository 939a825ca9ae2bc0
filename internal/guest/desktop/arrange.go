package desktop

import (
	"cmp"
	"context"
	"image"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
)

func (t *turn) listWindows(ctx context.Context, _ *api.DesktopAction, r *api.DesktopResult) (err error) {
	r.Windows, err = t.windows.List(ctx)
	for i, window := range r.Windows {
		r.Windows[i] = *t.show(window)
	}
	return err
}

func (t *turn) changeWindow(ctx context.Context, a *api.DesktopAction, r *api.DesktopResult) error {
	window, err := t.windows.Find(ctx, a.Window)
	if err != nil {
		return err
	}
	s := t.scale()
	switch a.Type {
	case api.DesktopMaximizeWindow:
		window, err = t.windows.Maximize(ctx, window)
	case api.DesktopMinimizeWindow:
		window, err = t.windows.Minimize(ctx, window)
	case api.DesktopResizeWindow:
		window, err = t.windows.Resize(ctx, window, area(image.Rectangle{Max: pixels(a.Size)}, s.seen, s.own).Size())
	case api.DesktopMoveWindow:
		if _, err = s.point(api.Point{X: *a.X, Y: *a.Y}); err == nil {
			window, err = t.windows.Move(ctx, window, edge(image.Pt(*a.X, *a.Y), s.seen, s.own))
		}
	default:
		window, err = t.windows.Focus(ctx, window)
	}
	r.Window = t.show(window)
	return err
}

func (t *turn) closeWindow(ctx context.Context, a *api.DesktopAction, _ *api.DesktopResult) error {
	window, err := t.windows.Find(ctx, a.Window)
	if err != nil {
		return err
	}
	return t.windows.CloseWindow(ctx, window, cmp.Or(time.Duration(a.Timeout), closeTimeout))
}

func (t *turn) launch(ctx context.Context, a *api.DesktopAction, r *api.DesktopResult) error {
	window, err := t.windows.Launch(ctx, a.Argv, slices.Concat(t.desktop.config.Env, t.Env), t.Workdir, timeout(a))
	r.Window = t.show(window)
	return err
}

func (t *turn) show(window api.Window) *api.Window {
	window.Rect = t.scale().show(window.Rect)
	return &window
}
