package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

//go:embed page.js
var pageScript string

// frame is a document of a tab, as it was when it was listed.
type frame struct {
	session devtools.Session
	id      string
	loader  string // differs for each document that the frame shows
	parent  *frame
}

type frameTree struct {
	Frame       struct{ ID, ParentID, LoaderID string }
	ChildFrames []frameTree
}

// frames lists the tab's frames, each parent before its children.
func (t *tab) frames(ctx context.Context) (all []*frame, err error) {
	var add func(devtools.Session, frameTree)
	add = func(session devtools.Session, tree frameTree) {
		f := &frame{session: session, id: tree.Frame.ID, loader: tree.Frame.LoaderID, parent: frameByID(all, tree.Frame.ParentID)}
		if f.parent == nil && len(all) > 0 {
			return
		}
		all = append(all, f)
		for _, child := range tree.ChildFrames {
			add(session, child)
		}
	}
	for _, part := range t.targets() {
		var reply struct{ FrameTree frameTree }
		switch err := part.session.Call(ctx, "Page.getFrameTree", nil, &reply); {
		case err == nil:
			add(part.session, reply.FrameTree)
		case part.parent == nil || !refused(err): // an iframe may go at any time
			return nil, err
		}
	}
	return all, nil
}

func frameByID(frames []*frame, id string) *frame {
	if i := slices.IndexFunc(frames, func(f *frame) bool { return f.id == id }); i >= 0 {
		return frames[i]
	}
	return nil
}

// node is a DOM node in our own JavaScript world, which the page's scripts can
// neither see nor alter. It must be released.
type node struct {
	*frame
	object string
}

// world returns the frame's context for our scripts. Chromium makes it only once.
func (f *frame) world(ctx context.Context) (int, error) {
	var reply struct{ ExecutionContextID int }
	err := f.session.Call(ctx, "Page.createIsolatedWorld", params{"frameId": f.id, "worldName": "fumehood"}, &reply)
	return reply.ExecutionContextID, err
}

func (f *frame) resolve(ctx context.Context, backendID int) (node, error) {
	world, err := f.world(ctx)
	if err != nil {
		return node{}, err
	}
	var reply struct{ Object remoteObject }
	err = f.session.Call(ctx, "DOM.resolveNode", params{"backendNodeId": backendID, "executionContextId": world}, &reply)
	return node{frame: f, object: reply.Object.ObjectID}, err
}

// owner returns the iframe element that holds the frame, in its parent's session.
func (f *frame) owner(ctx context.Context) (backendID int, err error) {
	var reply struct{ BackendNodeID int }
	err = f.parent.session.Call(ctx, "DOM.getFrameOwner", params{"frameId": f.id}, &reply)
	return reply.BackendNodeID, err
}

func (n node) release() {
	if n.object != "" {
		go n.session.Post("Runtime.releaseObject", params{"objectId": n.object})
	}
}

// outcome is what each function of page.js returns, but for those that find a node.
type outcome struct {
	Value    json.RawMessage
	Obstacle string // it may pass
	Invalid  string // it will not
}

// ask calls a function of page.js, and decodes its value into result unless that
// is nil. With no object, it is called on the frame alone. What the user gave
// travels only as arguments, and so never becomes script.
func (n node) ask(ctx context.Context, result any, function string, args ...any) error {
	returned, err := n.call(ctx, true, function, args)
	if err != nil {
		return err
	}
	var o outcome
	switch err := json.Unmarshal(returned.Value, &o); {
	case err != nil:
		return err
	case o.Obstacle != "":
		return obstacle(o.Obstacle)
	case o.Invalid != "":
		return api.Errorf(api.Invalid, "%.1000s", o.Invalid)
	case result == nil:
		return nil
	}
	return json.Unmarshal(o.Value, result)
}

// find calls a function of page.js that returns a node. The object is empty for none.
func (n node) find(ctx context.Context, function string, args ...any) (node, error) {
	returned, err := n.call(ctx, false, function, args)
	return node{frame: n.frame, object: returned.ObjectID}, err
}

func (n node) call(ctx context.Context, byValue bool, function string, args []any) (_ remoteObject, err error) {
	p := params{
		"functionDeclaration": pageScript, "arguments": []params{{"value": function}, {"value": append([]any{}, args...)}},
		"returnByValue": byValue, "awaitPromise": true,
	}
	if n.object != "" {
		p["objectId"] = n.object
	} else if p["executionContextId"], err = n.world(ctx); err != nil {
		return remoteObject{}, err
	}
	return run(ctx, n.session, "Runtime.callFunctionOn", p)
}
