package browser

import (
	"context"
	"sync"

	"github.com/fumehood/fumehood/api"
)

func (t *tab) onCrash() {
	crash := api.Errorf(api.Crashed, "tab %s crashed at %.200s", t.id, t.address)
	t.dialog = nil
	clear(t.loads)
	if t.in.browser.restarts.spend() {
		t.crash = crash.WithHint("its page was loaded anew; if it lacks memory, give the sandbox more")
		t.restore("Page.reload", nil)
	} else {
		t.crash = crash.WithHint("it keeps crashing, and was left blank; if it lacks memory, give the sandbox more")
		if t.address != blankPage {
			t.restore("Page.navigate", params{"url": blankPage})
		}
	}
	if len(t.actions) > 0 {
		t.interrupt(t.crash)
		t.crash = nil
	}
}

// restore starts a load that no action asked for. The instance's lock must be held.
func (t *tab) restore(method string, p params) {
	t.restoring, t.loads[t.frameID] = true, &load{stage: requested}
	go t.session.Post(method, p)
}

// awaitRestored gives such a load a little time, so that an action meets its page.
func (t *tab) awaitRestored(ctx context.Context) {
	var restoring bool
	t.in.update(func() { restoring, t.restoring = t.restoring, false })
	if restoring {
		ctx, cancel := context.WithTimeout(ctx, resourceGrace)
		defer cancel()
		_, _ = t.awaitLoad(ctx, t.frameID) // the action finds out for itself
	}
}

// unstick ends what keeps the tab from answering, if anything does: a navigation
// with no response yet, or a script that never returns. It leaves both to another
// action that is still waiting.
func (t *tab) unstick(ctx context.Context) {
	var shared, navigating bool
	t.in.update(func() {
		l := t.loads[t.frameID]
		shared, navigating = len(t.actions) > 1, l != nil && l.stage == started
	})
	if shared {
		return
	}
	if navigating {
		_ = t.briefly(ctx, "Page.stopLoading", nil, nil) // the next action meets whatever is left
	}
	var all sync.WaitGroup
	for _, part := range t.targets() {
		all.Go(func() {
			if part.briefly(ctx, "Runtime.evaluate", params{"expression": "0"}, nil) != nil {
				_ = part.briefly(ctx, "Runtime.terminateExecution", nil, nil)
			}
		})
	}
	all.Wait()
}
