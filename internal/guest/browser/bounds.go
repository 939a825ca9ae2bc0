package browser

import (
	"context"
	"math"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

// box is x, y, width and height.
type box [4]float64

// layout has the box of each node that is drawn, in the viewport of its own frame.
type layout map[int]box

// measure gives each element that is drawn its bounds.
func (o *outline) measure(ctx context.Context) error {
	layouts := map[devtools.Session]layout{}
	origins := map[*frame]point{}
	for i, p := range o.places { // a frame's elements come after one of its parent's
		if layouts[p.session] == nil {
			l, err := readLayout(ctx, p.session)
			if err != nil {
				return err
			}
			layouts[p.session] = l
		}
		origin, known := origins[p.frame]
		if !known && p.parent != nil {
			inset, err := p.inset(ctx)
			if err != nil && !refused(err) { // it is refused for one that is not drawn
				return err
			}
			outer, holder := origins[p.parent], layouts[p.parent.session][p.holder]
			origin = point{outer.X + holder[0] + inset.X, outer.Y + holder[1] + inset.Y}
			origins[p.frame] = origin
		}
		if b, ok := layouts[p.session][p.backendID]; ok {
			o.elements[i].Bounds = &api.Rect{X: round(origin.X + b[0]), Y: round(origin.Y + b[1]), Width: round(b[2]), Height: round(b[3])}
		}
	}
	return nil
}

func round(x float64) int { return int(math.Round(x)) }

// inset is the border and padding of the document's iframe.
func (d *document) inset(ctx context.Context) (point, error) {
	var reply struct {
		Model struct{ Content, Border [8]float64 }
	}
	err := d.parent.session.Call(ctx, "DOM.getBoxModel", params{"backendNodeId": d.holder}, &reply)
	return point{reply.Model.Content[0] - reply.Model.Border[0], reply.Model.Content[1] - reply.Model.Border[1]}, err
}

// readLayout covers all the frames of a session in one command.
func readLayout(ctx context.Context, session devtools.Session) (layout, error) {
	var snapshot struct {
		Documents []struct {
			ScrollOffsetX, ScrollOffsetY float64

			Nodes  struct{ BackendNodeID []int }
			Layout struct {
				NodeIndex []int
				Bounds    []box
			}
		}
	}
	if err := session.Call(ctx, "DOMSnapshot.captureSnapshot", params{"computedStyles": []string{}}, &snapshot); err != nil {
		return nil, err
	}
	l := layout{}
	for _, d := range snapshot.Documents {
		for i, index := range d.Layout.NodeIndex {
			if index >= len(d.Nodes.BackendNodeID) || i >= len(d.Layout.Bounds) {
				break
			}
			b := d.Layout.Bounds[i]
			if index > 0 { // the document's own box is the viewport
				b[0], b[1] = b[0]-d.ScrollOffsetX, b[1]-d.ScrollOffsetY
			}
			l[d.Nodes.BackendNodeID[index]] = b
		}
	}
	return l, nil
}
