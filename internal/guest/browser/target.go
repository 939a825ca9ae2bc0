package browser

import (
	"context"
	"maps"
	"slices"

	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

// target is a part of a tab that has its own session: the page, or an iframe
// that runs in another process.
type target struct {
	session devtools.Session
	frameID string // of its topmost frame, and also the target's id
	tab     *tab
	parent  *target
	watched bool // its events have been turned on
	crashed bool
}

type targetInfo struct{ TargetID, Type, URL, Title, OpenerID string }

type attachment struct {
	SessionID  string
	TargetInfo targetInfo
}

// autoAttach holds each new target until it is watched, so that no event is missed.
func autoAttach(kind string) params {
	return params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true, "filter": []params{{"type": kind}}}
}

func (in *instance) onAttach(parentSession string, e attachment) {
	t := &target{session: devtools.Session{Conn: in.root.Conn, ID: e.SessionID}, frameID: e.TargetInfo.TargetID, parent: in.targets[parentSession]}
	switch {
	case e.TargetInfo.Type == "page":
		t.tab = in.addTab(t, e.TargetInfo)
	case e.TargetInfo.Type == "iframe" && t.parent != nil:
		t.tab = t.parent.tab
	default:
		go t.session.Post("Runtime.runIfWaitingForDebugger", nil)
		return
	}
	in.targets[e.SessionID] = t
	go t.watch()
}

// watch waits only for the last reply, since a target that is held may give none.
func (t *target) watch() {
	t.session.Post("Page.enable", nil)
	t.session.Post("Network.enable", params{"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1}) // it would keep bodies
	t.session.Post("Page.setLifecycleEventsEnabled", params{"enabled": true})
	t.session.Post("Target.setAutoAttach", autoAttach("iframe"))
	_ = t.session.Call(context.Background(), "Runtime.runIfWaitingForDebugger", nil, nil) // it ends with the target
	t.tab.in.update(func() { t.watched = true })
}

func (in *instance) onDetach(e struct{ SessionID string }) {
	gone := in.targets[e.SessionID]
	if gone == nil {
		return
	}
	maps.DeleteFunc(in.targets, func(_ string, t *target) bool { return t.within(gone) })
	if gone.parent == nil {
		in.removeTab(gone.tab)
	}
}

func (t *target) within(ancestor *target) bool {
	return t != nil && (t == ancestor || t.parent.within(ancestor))
}

func (t *target) listen(event devtools.Message) {
	switch event.Method {
	case "Inspector.targetCrashed":
		t.crashed = true
		if t.parent == nil {
			t.tab.onCrash()
		}
	case "Inspector.targetReloadedAfterCrash":
		t.crashed = false
	case "Page.javascriptDialogOpening":
		handle(event, t.tab.onDialog)
	case "Page.javascriptDialogClosed":
		t.tab.dialog = nil
	case "Page.fileChooserOpened":
		handle(event, func(e chooser) { t.tab.chooser = &e })
	default:
		t.tab.trackLoads(event)
	}
}

// targets returns those of the tab that can answer, each parent before its children.
func (t *tab) targets() []*target {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	all := slices.Sorted(maps.Keys(t.in.targets))
	found := []*target{t.target}
	for i := 0; i < len(found); i++ {
		for _, session := range all {
			if child := t.in.targets[session]; child.parent == found[i] && !child.crashed {
				found = append(found, child)
			}
		}
	}
	return found
}
