package browser

import (
	"context"
	"errors"
)

// following gives the tab input, and waits for the page that this leads to: in
// the frame, in the tab or in a new tab. That page has one try, since input cannot
// safely be given twice.
func (a *action) following(ctx context.Context, f *frame, input func() error) error {
	t := a.tab
	denials := watchDenials(a.in.browser.config.Denials)
	downloads := a.in.browser.downloads.mark()
	inFrame, inTab := t.latestLoad(f.id), t.latestLoad(t.frameID)
	t.takePopup()
	if err := input(); err != nil {
		return err
	}
	// The reply comes after the events of all that the input's handlers asked for.
	if err := f.session.Call(ctx, "Runtime.evaluate", params{"expression": "0"}, nil); err != nil && !refused(err) {
		return t.stillLoading(t.frameID, inTab, err)
	}
	if f.parent != nil && t.latestLoad(f.id) != inFrame {
		if _, err := t.awaitLoad(ctx, f.id); err != nil {
			return t.stillLoading(f.id, inFrame, err)
		}
	}

	var l load
	var err error
	if popup := t.takePopup(); popup != nil {
		l, err = a.moveTo(ctx, popup)
	} else if t.latestLoad(t.frameID) != inTab {
		l, err = t.awaitLoad(ctx, t.frameID)
		err = t.stillLoading(t.frameID, inTab, err)
	}
	a.result.Status, a.result.Downloads = l.status, a.in.browser.downloads.since(downloads)
	if err != nil || l.fault == aborted { // as it is when the page changes its mind
		return err
	}
	return l.failure(denials.of(l), 1)
}

func (t *tab) takePopup() (popup *tab) {
	t.in.update(func() { popup, t.popup = t.popup, nil })
	return popup
}

// moveTo waits for a new tab's page, and makes it the action's tab.
func (a *action) moveTo(ctx context.Context, popup *tab) (load, error) {
	if err := popup.join(a, func(error) {}); err != nil {
		return load{}, err
	}
	defer popup.leave(a)
	l, err := popup.awaitLoad(ctx, popup.frameID)
	if l.fault == aborted { // Chromium closes a tab that was opened for a download
		a.in.awaitFor(ctx, startGrace, func() bool { return popup.closed })
	}
	a.takeDialogs()
	a.tab = popup
	return l, popup.stillLoading(popup.frameID, nil, err)
}

// stillLoading blames a timeout on the frame's load, if it has had one since before.
func (t *tab) stillLoading(frameID string, before *load, err error) error {
	t.in.mu.Lock()
	defer t.in.mu.Unlock()
	if l := t.loads[frameID]; l != nil && l != before && errors.Is(err, context.DeadlineExceeded) {
		return obstaclef("it led to %.200s, which did not load", l.address)
	}
	return err
}
