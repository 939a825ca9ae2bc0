package browser

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

const (
	// startGrace is for a navigation that a page asked for, and may have dropped.
	startGrace = 2 * time.Second
	// resourceGrace is for the pictures and frames of a document that is itself
	// complete. One that never comes does not make the page useless.
	resourceGrace = 5 * time.Second
)

type stage int

const (
	requested stage = iota + 1
	started
	committed
	parsed
	finished
)

// load is a frame's navigation, as far as it has come.
type load struct {
	stage   stage
	request string
	method  string
	address string // after redirects
	status  int
	rule    string // of the sandbox, if the response is its refusal
	fault   string // Chromium's, such as net::ERR_CONNECTION_RESET
}

// loadEvent has the fields of all the events that tell of a load.
type loadEvent struct {
	FrameID, RequestID, Type, Name, URL string
	Disposition, Reason, ErrorText      string

	Frame    struct{ ID, URL, URLFragment, SecurityOrigin string }
	Request  struct{ URL, Method string }
	Response struct {
		Status  int
		Headers map[string]string
	}
}

func (t *tab) trackLoads(event devtools.Message) {
	var handler func(loadEvent)
	switch event.Method {
	case "Page.frameRequestedNavigation":
		handler = t.onRequested
	case "Page.frameStartedNavigating", "Page.frameStartedLoading":
		handler = func(e loadEvent) { t.begin(e.FrameID) }
	case "Network.requestWillBeSent":
		handler = t.onRequest
	case "Network.responseReceived":
		handler = t.onResponse
	case "Network.loadingFailed":
		handler = t.onFailure
	case "Page.frameNavigated":
		handler = t.onCommit
	case "Page.navigatedWithinDocument":
		handler = t.onMoveWithinDocument
	case "Page.lifecycleEvent":
		handler = t.onLifecycle
	case "Page.frameStoppedLoading":
		handler = t.onStop
	case "Page.frameDetached":
		handler = t.onFrameDetached
	default:
		return
	}
	handle(event, handler)
}

func (t *tab) onRequested(e loadEvent) {
	if e.Disposition == "currentTab" {
		t.loads[e.FrameID] = &load{stage: requested, address: e.URL}
	}
}

// begin continues a load that was announced, or else starts another.
func (t *tab) begin(frameID string) *load {
	if l := t.loads[frameID]; l == nil || l.stage > started {
		t.loads[frameID] = &load{}
	}
	t.loads[frameID].stage = started
	return t.loads[frameID]
}

func (t *tab) onRequest(e loadEvent) {
	if e.Type == "Document" {
		*t.begin(e.FrameID) = load{stage: started, request: e.RequestID, method: e.Request.Method, address: e.Request.URL}
	}
}

func (t *tab) onResponse(e loadEvent) {
	l := t.loads[e.FrameID]
	if l == nil || l.request != e.RequestID || !strings.HasPrefix(l.address, "http") {
		return
	}
	l.status = e.Response.Status
	for name, value := range e.Response.Headers {
		if l.status == http.StatusForbidden && strings.EqualFold(name, "Fumehood-Rule") {
			l.rule = value
		}
	}
}

func (t *tab) onFailure(e loadEvent) {
	for _, l := range t.loads {
		if l.request == e.RequestID {
			l.fault = e.ErrorText
		}
	}
}

func (t *tab) onCommit(e loadEvent) {
	t.refs.forget(e.Frame.ID)
	t.in.browser.origins.add(e.Frame.SecurityOrigin)
	if l := t.loads[e.Frame.ID]; l != nil && l.stage == started {
		l.stage = committed
	}
	if e.Frame.ID == t.frameID {
		t.address = e.Frame.URL + e.Frame.URLFragment
	}
}

func (t *tab) onMoveWithinDocument(e loadEvent) {
	if l := t.loads[e.FrameID]; l != nil && l.stage <= started && l.request == "" && l.address == e.URL {
		l.stage = finished
	}
	if e.FrameID == t.frameID {
		t.address = e.URL
	}
}

func (t *tab) onLifecycle(e loadEvent) {
	if l := t.loads[e.FrameID]; l != nil && l.stage == committed && e.Name == "DOMContentLoaded" {
		l.stage = parsed
	}
}

// onStop ignores the end of the load before one that has only been asked for.
func (t *tab) onStop(e loadEvent) {
	if l := t.loads[e.FrameID]; l != nil && l.stage != requested {
		l.stage = finished
	}
}

func (t *tab) onFrameDetached(e loadEvent) {
	if e.Reason == "remove" { // and not "swap", into another process
		delete(t.loads, e.FrameID)
		t.refs.forget(e.FrameID)
	}
}

func (t *tab) latestLoad(frameID string) *load {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	return t.loads[frameID]
}

// awaitLoad waits for the frame's latest load, through any that its scripts put
// in its place, and returns it as far as it came.
func (t *tab) awaitLoad(ctx context.Context, frameID string) (load, error) {
	var seen load
	changed := func() bool {
		before := seen
		if l := t.loads[frameID]; l != nil && !t.closed {
			seen = *l
		} else {
			seen.stage = finished
		}
		return seen != before
	}
	for {
		switch seen.stage {
		case finished:
			return seen, nil
		case requested:
			if !t.in.awaitFor(ctx, startGrace, changed) {
				return seen, ctx.Err()
			}
		case parsed:
			if !t.in.awaitFor(ctx, resourceGrace, changed) {
				return seen, nil
			}
		default:
			if err := t.in.await(ctx, changed); err != nil {
				return seen, err
			}
		}
	}
}
