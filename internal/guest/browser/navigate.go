package browser

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fumehood/fumehood/api"
)

func (a *action) open(ctx context.Context) error {
	return a.navigate(ctx, a.URL, func(ctx context.Context) error {
		var reply struct {
			ErrorText  string
			IsDownload bool
		}
		mark := a.in.browser.downloads.mark()
		err := a.tab.session.Call(ctx, "Page.navigate", params{"url": a.URL, "transitionType": "typed"}, &reply)
		switch {
		case refused(err):
			return api.Errorf(api.Invalid, "cannot open %.200q: %v", a.URL, err)
		case reply.IsDownload:
			a.result.Downloads = a.in.browser.downloads.awaitBegun(ctx, mark)
		case reply.ErrorText != "":
			a.in.update(func() {
				if l := a.tab.loads[a.tab.frameID]; l != nil {
					l.fault = reply.ErrorText
				}
			})
		}
		return err
	})
}

func (a *action) back(ctx context.Context) error    { return a.travel(ctx, -1) }
func (a *action) forward(ctx context.Context) error { return a.travel(ctx, +1) }
func (a *action) reload(ctx context.Context) error  { return a.travel(ctx, 0) }

// travel loads the entry of the history that is so many steps away.
func (a *action) travel(ctx context.Context, steps int) error {
	var history struct {
		CurrentIndex int
		Entries      []struct {
			ID  int
			URL string
		}
	}
	read := func(ctx context.Context) error {
		return persist(ctx, func() error { return a.tab.session.Call(ctx, "Page.getNavigationHistory", nil, &history) })
	}
	if err := a.timed(ctx, read); err != nil {
		return err
	}
	index := history.CurrentIndex + steps
	if index < 0 || index >= len(history.Entries) {
		return api.Errorf(api.Conflict, "tab %s has no page to go %s to", a.tab.id, a.Type)
	}
	entry := history.Entries[index]
	return a.navigate(ctx, entry.URL, func(ctx context.Context) error {
		if err := read(ctx); err != nil {
			return err
		}
		if history.CurrentIndex == index { // as it also is after a try that gave an error page
			return a.tab.session.Call(ctx, "Page.reload", nil, nil)
		}
		return a.tab.session.Call(ctx, "Page.navigateToHistoryEntry", params{"entryId": entry.ID}, nil)
	})
}

// navigate loads a page, with as many tries as the settings allow.
func (a *action) navigate(ctx context.Context, address string, start func(context.Context) error) error {
	backoff := time.Duration(a.settings.Backoff)
	for try := 1; ; try++ {
		denials := watchDenials(a.in.browser.config.Denials)
		l, err := a.tryLoad(ctx, address, start)
		if err != nil {
			return err
		}
		a.result.Status = l.status
		denial := denials.of(l)
		if denial != nil || !l.mayPass() || try > *a.settings.Retries {
			return l.failure(denial, try)
		}
		backoff = min(backoff, time.Duration(a.settings.MaxBackoff))
		if err := pause(ctx, backoff); err != nil {
			return err
		}
		backoff *= 2
	}
}

// tryLoad gives a timeout as the load's fault.
func (a *action) tryLoad(ctx context.Context, address string, start func(context.Context) error) (load, error) {
	t := a.tab
	var l load
	announced := &load{stage: requested, address: address}
	err := a.timed(ctx, func(ctx context.Context) (err error) {
		t.in.update(func() { t.loads[t.frameID] = announced })
		if err := start(ctx); err != nil {
			return err
		}
		l, err = t.awaitLoad(ctx, t.frameID)
		return err
	})
	l.address = cmp.Or(l.address, address)
	if errors.Is(err, api.TimedOut) {
		t.in.update(func() { l = *announced })
		_ = t.briefly(ctx, "Page.stopLoading", nil, nil) // if it fails, so does the next try
		t.unstick(ctx)
		l.fault, err = fmt.Sprintf("%s after %s", timedOut, time.Duration(a.settings.Timeout)), nil
	}
	return l, err
}
