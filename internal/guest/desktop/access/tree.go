package access

import (
	"cmp"
	"context"
	"image"
	"slices"
	"strings"
	"sync"

	"github.com/fumehood/fumehood/api"
)

// covered is the state of a control whose middle is behind another window.
const covered = "covered"

// Tree returns what is showing in one window or, if only is nil, in all of them,
// which are given topmost first. Open menus come before the windows. A window
// whose program has no tree, or hangs, is one element without a ref.
func (b *Bus) Tree(ctx context.Context, only *api.Window, all []api.Window) (elements []api.Element, partial bool, err error) {
	conn, err := b.connect(ctx)
	if err != nil {
		return nil, false, err
	}
	programs, err := listPrograms(ctx, conn)
	if err != nil {
		return nil, false, err
	}
	b.refs.keepOnly(programs)
	if only != nil && slices.ContainsFunc(programs, func(p program) bool { return p.pid == only.PID }) {
		programs = slices.DeleteFunc(programs, func(p program) bool { return p.pid != only.PID })
	}

	limited, cancel := context.WithTimeout(ctx, walkLimit)
	defer cancel()
	found := make([][]frame, len(programs))
	walks := make([]walk, len(programs))
	var walking sync.WaitGroup
	for i, p := range programs {
		w := &walks[i]
		w.client, w.program = newClient(limited, conn), p
		walking.Go(func() {
			for _, n := range w.windows() {
				found[i] = append(found[i], frame{n, p.pid})
			}
		})
	}
	walking.Wait()
	if ctx.Err() != nil {
		return nil, false, ctx.Err()
	}

	out := outline{refs: &b.refs, hung: map[int]bool{}, partial: limited.Err() != nil}
	for i := range walks {
		w := &walks[i]
		out.hung[w.pid] = w.hung()
		out.partial = out.partial || w.cut.Load() || w.hung() && len(found[i]) > 0
	}
	out.addWindows(slices.Concat(found...), only, all)
	return out.elements, out.partial, nil
}

// frame is a top-level object: a window, a menu or a tooltip.
type frame struct {
	*node
	pid int
}

// likeness says how surely f is the given window, which AT-SPI does not tell. No
// sign is enough alone: programs add to titles, and some draw their own borders.
func (f frame) likeness(window api.Window) (score int) {
	area := rectangle(window.Rect)
	if f.pid == window.PID && f.bounds.Overlaps(area) {
		score += 2
	}
	if window.Title != "" && strings.HasPrefix(f.name, window.Title) {
		score += 2
	}
	if area = area.Intersect(everywhere); area.In(f.bounds) && f.bounds.In(area.Inset(-maxBorder)) {
		score += 3
	}
	return score
}

const (
	maxBorder   = 64 // pixels around a window, title included
	titleHeight = 28 // pixels, in our theme
	alike       = 4  // two signs
)

// outline flattens nodes into elements.
type outline struct {
	refs *refs
	hung map[int]bool // by pid

	window string            // the id of the one being added
	above  []image.Rectangle // what covers it

	elements []api.Element
	partial  bool
}

func (o *outline) addWindows(frames []frame, only *api.Window, all []api.Window) {
	matched := map[string]*node{}
	for _, window := range all {
		if len(frames) == 0 || window.Minimized {
			continue
		}
		best := slices.MaxFunc(frames, func(a, b frame) int { return a.likeness(window) - b.likeness(window) })
		if best.likeness(window) >= alike {
			matched[window.ID] = best.node
			frames = slices.DeleteFunc(frames, func(f frame) bool { return f == best })
		}
	}
	for _, popup := range frames {
		minimized := func(w api.Window) bool { return w.Minimized && popup.likeness(w) >= alike }
		if (only == nil || only.PID == popup.pid) && !slices.ContainsFunc(all, minimized) {
			o.add(popup.node, 0, "")
		}
	}
	for _, window := range all {
		if only == nil || only.ID == window.ID {
			o.addWindow(window, matched[window.ID])
		}
		if !window.Minimized {
			o.above = append(o.above, withTitle(window, matched[window.ID]))
		}
	}
}

// withTitle returns all that a window covers. Toolkits count its title bar in.
func withTitle(window api.Window, n *node) image.Rectangle {
	area := rectangle(window.Rect)
	if n != nil {
		return area.Union(n.bounds)
	}
	area.Min.Y -= titleHeight
	return area
}

// addWindow gives the window's id as its value, for the actions that take one.
func (o *outline) addWindow(window api.Window, n *node) {
	o.window = window.ID
	element := api.Element{Role: "window", Name: window.Title, Value: window.ID, Bounds: &window.Rect}
	switch {
	case window.Minimized:
		element.States, element.Bounds = []string{"minimized"}, nil
	case window.Focused:
		element.States = []string{"focused"}
	}
	if window.PID != 0 && o.hung[window.PID] {
		element.States = append(element.States, "unresponsive")
	}
	if n == nil {
		o.append(element)
		return
	}
	element.Ref, element.Role = o.refs.name(n.object, window.ID), cmp.Or(n.role.name, element.Role)
	o.append(element)
	for _, child := range n.children {
		o.add(child, 1, "")
	}
}

// add adds n, unless it says nothing that its parent has not, and then its children.
func (o *outline) add(n *node, depth int, said string) {
	telling := n.role.is(control|outlines) || n.name != "" && !strings.Contains(said, n.name)
	if telling && !n.bounds.Empty() {
		element := api.Element{
			Ref: o.refs.name(n.object, o.window), Depth: depth, Role: cmp.Or(n.role.name, "group"),
			Name: n.name, Value: n.value, States: n.states.names(n.role),
			Bounds: &api.Rect{X: n.bounds.Min.X, Y: n.bounds.Min.Y, Width: n.bounds.Dx(), Height: n.bounds.Dy()},
		}
		if n.role.is(control) && slices.ContainsFunc(o.above, middle(n.bounds).In) {
			element.States = append(element.States, covered)
		}
		o.append(element)
		depth, said = depth+1, ""
		if !n.role.is(clips) { // a page's title says nothing for its text
			said = n.name + "\n" + n.value
		}
	}
	for _, child := range n.children {
		o.add(child, depth, said)
	}
}

func (o *outline) append(element api.Element) {
	if len(o.elements) == api.MaxElements {
		o.partial = true
		return
	}
	o.elements = append(o.elements, element)
}

func middle(r image.Rectangle) image.Point { return r.Min.Add(r.Max).Div(2) }

func rectangle(r api.Rect) image.Rectangle { return image.Rect(r.X, r.Y, r.X+r.Width, r.Y+r.Height) }
