package browser

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

// document is a frame's accessibility tree.
type document struct {
	*frame
	root   *axNode
	nodes  map[string]*axNode
	frames map[int]*document // by the backend id of the iframe element
	holder int               // that id, of its own iframe
}

// place is the DOM node of an element.
type place struct {
	*document
	backendID int
}

// outline is a tab's tree while it is put together.
type outline struct {
	elements []api.Element
	places   []place // one for each element
	size     int     // of the text in them
	partial  bool
}

func (a *action) tree(ctx context.Context) error {
	return persist(ctx, func() error {
		top, err := a.tab.documents(ctx)
		if err != nil {
			return err
		}
		var o outline
		o.add(top, top.root, 0, "")
		o.name(a.tab)
		a.result.Partial = o.partial
		if a.Format != "json" {
			a.result.Text = api.Outline(o.elements)
			return nil
		}
		a.result.Elements = o.elements
		return o.measure(ctx)
	})
}

// documents returns the tab's topmost, which leads to the others.
func (t *tab) documents(ctx context.Context) (top *document, err error) {
	read := map[*frame]*document{}
	err = t.eachFrame(ctx, func(f *frame) (err error) {
		d, err := readDocument(ctx, f)
		if err != nil {
			return err
		}
		if read[f] = d; f.parent == nil {
			top = d
		} else if parent := read[f.parent]; parent != nil {
			if d.holder, err = f.owner(ctx); err == nil {
				parent.frames[d.holder] = d
			}
		}
		return err
	})
	return top, err
}

func readDocument(ctx context.Context, f *frame) (*document, error) {
	var reply struct{ Nodes []*axNode }
	if err := f.session.Call(ctx, "Accessibility.getFullAXTree", params{"frameId": f.id}, &reply); err != nil {
		return nil, err
	}
	d := &document{frame: f, nodes: make(map[string]*axNode, len(reply.Nodes)), frames: map[int]*document{}}
	for _, n := range reply.Nodes {
		d.nodes[n.NodeID] = n
	}
	if len(reply.Nodes) > 0 {
		d.root = reply.Nodes[0]
	}
	return d, nil
}

// add appends a node and what is beneath it. said is the name of the element
// above, which text need not repeat.
func (o *outline) add(d *document, n *axNode, depth int, said string) {
	if n == nil || o.partial {
		return
	}
	if element, ok := n.element(said); ok {
		o.size += len(element.Name) + len(element.Value)
		if o.partial = len(o.elements) == api.MaxElements || o.size > int(api.MaxText); o.partial {
			return
		}
		element.Depth = depth
		o.elements, o.places = append(o.elements, element), append(o.places, place{d, n.BackendDOMNodeID})
		depth, said = depth+1, ""
		if element.Role != "document" {
			said = element.Name
		}
	}
	if inner := d.frames[n.BackendDOMNodeID]; inner != nil && !n.Ignored {
		o.add(inner, inner.root, depth, "")
	}
	if n.isLeaf() {
		return
	}
	for _, id := range n.ChildIDs {
		o.add(d, d.nodes[id], depth, said)
	}
}

// name gives each element that has a DOM node its ref.
func (o *outline) name(t *tab) {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	for i, p := range o.places {
		if p.backendID != 0 {
			o.elements[i].Ref = t.refOf(p.document, p.backendID)
		}
	}
}
