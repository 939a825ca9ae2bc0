package browser

import (
	"cmp"
	"context"
	"time"
)

// stillFor is how long an element must keep its place: a little over a frame.
const stillFor = 20 * time.Millisecond

type point struct {
	X float64 `json:"x"`
	Y float64 `json:"y"`
}

func (a *action) click(ctx context.Context) error {
	var f *frame
	var at point
	err := a.withElement(ctx, func(n node) (err error) {
		f = n.frame
		at, err = a.tab.hover(ctx, n)
		return err
	})
	if err != nil {
		return err
	}
	return a.following(ctx, f, func() error { return a.tab.clickAt(ctx, at) })
}

// clickAt releases the button whatever becomes of ctx.
func (t *tab) clickAt(ctx context.Context, at point) (err error) {
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		err = cmp.Or(err, t.session.Insist(ctx, "Input.dispatchMouseEvent", params{"type": kind, "x": at.X, "y": at.Y, "button": "left", "clickCount": 1}))
	}
	return err
}

// hover puts the pointer on a node that is at rest, and returns where that is.
func (t *tab) hover(ctx context.Context, n node) (point, error) {
	n, err := n.find(ctx, "clickable")
	if err != nil {
		return point{}, err
	}
	defer n.release()
	at, err := n.aim(ctx, false)
	if err != nil && n.parent != nil { // it may be in view in a frame that is not
		at, err = n.aim(ctx, true)
	}
	if err != nil {
		return point{}, err
	}
	if err := t.session.Call(ctx, "Input.dispatchMouseEvent", params{"type": "mouseMoved", "x": at.X, "y": at.Y}, nil); err != nil {
		return point{}, err
	}
	if err := pause(ctx, stillFor); err != nil {
		return point{}, err
	}
	switch again, err := n.aim(ctx, false); {
	case err != nil:
		return point{}, err
	case again != at:
		return point{}, obstacle("keeps moving")
	case n.parent != nil:
		// Chromium picks the frame by what it last drew, which may be from before a scroll.
		return at, n.ask(ctx, nil, "hovered")
	}
	return at, nil
}

// aim returns a point of the tab's viewport where a click reaches the node.
func (n node) aim(ctx context.Context, scroll bool) (at point, err error) {
	err = n.ask(ctx, &at, "aim", scroll)
	for f := n.frame; err == nil && f.parent != nil; f = f.parent {
		at, err = f.outward(ctx, at)
	}
	return at, err
}

// outward maps a point of the frame to its parent, unless something covers it there.
func (f *frame) outward(ctx context.Context, inner point) (outer point, err error) {
	id, err := f.owner(ctx)
	if err != nil {
		return point{}, err
	}
	owner, err := f.parent.resolve(ctx, id)
	if err != nil {
		return point{}, err
	}
	defer owner.release()
	err = owner.ask(ctx, &outer, "outward", inner)
	return outer, err
}
