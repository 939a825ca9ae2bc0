package access

import (
	"context"
	"image"
	"time"

	"github.com/fumehood/fumehood/api"
)

// Scrolling is animated, and nothing announces its end.
const (
	scrollPoll  = 50 * time.Millisecond
	scrollPolls = 40
)

// Locate returns the part of an element that is in view, after scrolling to it if
// none is.
func (b *Bus) Locate(ctx context.Context, ref string) (image.Rectangle, error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return image.Rectangle{}, err
	}
	c := newClient(ctx, conn)
	defer c.cancel(nil)

	var area image.Rectangle
	element, known := b.refs.find(ref)
	exists := known && !c.states(element.object).has(stateDefunct)
	if exists {
		if area = c.inView(element.object); area.Empty() {
			area = c.scrollTo(element.object)
		}
	}
	switch {
	case ctx.Err() != nil:
		return image.Rectangle{}, ctx.Err()
	case c.hung():
		return image.Rectangle{}, api.Errorf(api.TimedOut, "the program of %s did not say where it is", ref)
	case !exists:
		return image.Rectangle{}, api.Errorf(api.NotFound, "there is no element %.40q", ref).WithHint("read the tree again")
	case area.Empty():
		return image.Rectangle{}, api.Errorf(api.NotFound, "the element %q is no longer showing", ref).WithHint("scroll to it, or read the tree again")
	}
	return area, nil
}

// WindowOf returns the id of the window in which an element was last seen, which
// must be on top for a click to reach it. A menu or an unknown ref has none.
func (b *Bus) WindowOf(ref string) string {
	element, _ := b.refs.find(ref)
	return element.window
}

// inView returns the part of o that its ancestors do not hide.
func (c client) inView(o object) image.Rectangle {
	if !c.states(o).has(stateShowing) {
		return image.Rectangle{}
	}
	area := c.extents(o).Intersect(everywhere)
	for range maxDepth {
		o = property[object](c, o, "Accessible", "Parent")
		if !o.exists() || o.Path == rootPath {
			break
		}
		if r := c.role(o); r.name == "menu" {
			break
		} else if !r.is(clips) {
			continue
		}
		if view := c.extents(o); !view.Empty() {
			area = area.Intersect(view)
		}
	}
	return area
}

func (c client) scrollTo(o object) (area image.Rectangle) {
	// GTK 3 lacks ScrollTo, but most of its containers follow the focus.
	if !ask[bool](c, o, "Component.ScrollTo", scrollAnywhere) && !ask[bool](c, o, "Component.GrabFocus") {
		return area
	}
	for range scrollPolls {
		select {
		case <-time.After(scrollPoll):
		case <-c.ctx.Done():
			return area
		}
		before := area
		if area = c.inView(o); area == before && !area.Empty() {
			break
		}
	}
	return area
}
