package browser

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

// maxRefs bounds those of a document that lives long and keeps changing. Past it,
// the ones that its latest tree lacks are forgotten.
const maxRefs = 10 * api.MaxElements

// refs are the names that a tab's trees have given, by frame.
type refs map[string]*documentRefs

// documentRefs are tied to a loader, since another process numbers its nodes anew.
type documentRefs struct {
	loader string
	byNode map[int]string
}

func (r refs) forget(frameID string) { delete(r, frameID) }

// refOf names a node, if it has no name yet. The instance's lock must be held.
func (t *tab) refOf(d *document, backendID int) string {
	known := t.refs[d.id]
	if known == nil || known.loader != d.loader {
		known = &documentRefs{loader: d.loader, byNode: map[int]string{}}
		t.refs[d.id] = known
	}
	if len(known.byNode) > maxRefs {
		kept := map[int]string{}
		for _, n := range d.nodes {
			if ref := known.byNode[n.BackendDOMNodeID]; ref != "" && len(kept) < maxRefs/2 {
				kept[n.BackendDOMNodeID] = ref
			}
		}
		known.byNode = kept
	}
	if known.byNode[backendID] == "" {
		known.byNode[backendID] = "p" + strconv.FormatInt(t.in.browser.lastRef.Add(1), 10)
	}
	return known.byNode[backendID]
}

func (t *tab) lookUp(frames []*frame, ref string) (_ *frame, backendID int) {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	for _, f := range frames {
		if known := t.refs[f.id]; known != nil && known.loader == f.loader {
			for id, name := range known.byNode {
				if name == ref {
					return f, id
				}
			}
		}
	}
	return nil, 0
}

// withElement calls use with the action's element, and again, with the element
// found anew, while use meets an obstacle.
func (a *action) withElement(ctx context.Context, use func(node) error) error {
	return persist(ctx, func() error {
		frames, err := a.tab.frames(ctx)
		if err != nil {
			return err
		}
		locate := a.bySelector
		if a.Ref != "" {
			locate = a.byRef
		}
		n, err := locate(ctx, frames)
		if err != nil {
			return err
		}
		defer n.release()
		err = use(n)
		if _, blocked := errors.AsType[obstacle](err); blocked || errors.Is(err, api.Invalid) {
			return fmt.Errorf("%s %w", a.subject(), err)
		}
		return err
	})
}

func (a *action) byRef(ctx context.Context, frames []*frame) (node, error) {
	gone := api.Errorf(api.NotFound, "tab %s has no %s", a.tab.id, a.subject()).WithHint("the page may have changed; read its tree again")
	f, id := a.tab.lookUp(frames, a.Ref)
	if f == nil {
		return node{}, gone
	}
	var connected bool
	n, err := f.resolve(ctx, id)
	if err == nil {
		err = n.ask(ctx, &connected, "connected")
	}
	if connected {
		return n, nil
	}
	n.release()
	if err == nil || refused(err) {
		err = gone
	}
	return node{}, err
}

// bySelector prefers a match that is shown, in whichever frame.
func (a *action) bySelector(ctx context.Context, frames []*frame) (node, error) {
	if err := (node{frame: frames[0]}).ask(ctx, nil, "checkSelector", a.Selector); err != nil {
		return node{}, err
	}
	for _, onlyShown := range []bool{true, false} {
		for _, f := range frames {
			if n, err := (node{frame: f}).find(ctx, "query", a.Selector, onlyShown); n.object != "" || err != nil && !refused(err) {
				return n, err
			}
		}
	}
	return node{}, obstaclef("nothing matches %s", a.subject())
}
