package browser

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
)

var errTabClosed = api.Errorf(api.NotFound, "the tab was closed during the action")

// action is a request while it is carried out.
type action struct {
	api.BrowserAction
	settings api.BrowserSettings
	in       *instance
	tab      *tab
	result   api.BrowserResult
}

type verb struct {
	run func(*action, context.Context) error
	// input says that it needs its tab in front, and to itself.
	input bool
	// retries says that the timeout is for each try, and so is left to it.
	retries bool
	// pageless says that it has no use for the page, which may be in any state.
	pageless bool
}

func verbOf(name api.BrowserVerb) (verb, bool) {
	v, ok := map[api.BrowserVerb]verb{
		api.BrowserOpen:        {run: (*action).open, input: true, retries: true},
		api.BrowserBack:        {run: (*action).back, input: true, retries: true},
		api.BrowserForward:     {run: (*action).forward, input: true, retries: true},
		api.BrowserReload:      {run: (*action).reload, input: true, retries: true},
		api.BrowserURL:         {run: func(*action, context.Context) error { return nil }},
		api.BrowserTabs:        {run: (*action).listTabs, pageless: true},
		api.BrowserSwitchTab:   {run: (*action).switchTab},
		api.BrowserCloseTab:    {run: (*action).closeTab, pageless: true},
		api.BrowserText:        {run: (*action).text},
		api.BrowserTree:        {run: (*action).tree},
		api.BrowserScreenshot:  {run: (*action).screenshot},
		api.BrowserEval:        {run: (*action).eval},
		api.BrowserWaitForText: {run: (*action).waitForText},
		api.BrowserClick:       {run: (*action).click, input: true},
		api.BrowserFill:        {run: (*action).fill, input: true},
		api.BrowserPress:       {run: (*action).press, input: true},
		api.BrowserUpload:      {run: (*action).upload, input: true},
		api.BrowserExportState: {run: (*action).exportState, pageless: true},
		api.BrowserImportState: {run: (*action).importState, pageless: true},
	}[name]
	return v, ok
}

func (in *instance) do(ctx context.Context, request api.BrowserAction, settings api.BrowserSettings) (api.BrowserResult, error) {
	v, ok := verbOf(request.Type)
	if !ok {
		return api.BrowserResult{}, api.Errorf(api.Invalid, "the browser has no action %.40q", request.Type)
	}
	ctx, cancel := in.whileConnected(ctx)
	defer cancel()
	a := &action{BrowserAction: request, settings: settings, in: in}
	err := a.timed(ctx, a.chooseTab)
	if err == nil && v.pageless {
		err = a.timed(ctx, func(ctx context.Context) error { return v.run(a, ctx) })
	} else if err == nil {
		err = a.onPage(ctx, v)
	}
	if err == nil {
		err = a.timed(ctx, a.report)
	}
	if refused(err) {
		err = api.Errorf(api.PageFailed, "the browser refused to %s: %v", a.Type, err)
	}
	if err != nil {
		return api.BrowserResult{}, err
	}
	return a.result, nil
}

func (a *action) chooseTab(ctx context.Context) (err error) {
	if a.Type == api.BrowserOpen {
		if a.URL, err = completeURL(a.URL); err != nil {
			return err
		}
		if a.NewTab {
			a.tab, err = a.in.newTab(ctx)
			return err
		}
	}
	a.tab, err = a.in.findTab(ctx, a.Tab)
	return err
}

// onPage runs a verb so that a crash or the closing of its tab ends it.
func (a *action) onPage(ctx context.Context, v verb) (err error) {
	t := a.tab
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if err := t.join(a, interrupt); err != nil {
		return err
	}
	defer t.leave(a)
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if errors.Is(err, errTabClosed) && (a.Type == api.BrowserClick || a.Type == api.BrowserPress) {
			err = nil // that is what the input was for
		}
		if errors.Is(err, api.TimedOut) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
			t.unstick(context.WithoutCancel(ctx))
		}
	}()

	t.awaitRestored(ctx)
	if v.input {
		if err := a.timed(ctx, t.input.take); err != nil {
			return err
		}
		defer t.input.give()
		if err := a.timed(ctx, t.show); err != nil {
			return err
		}
	}
	if v.retries {
		return v.run(a, ctx)
	}
	return a.timed(ctx, func(ctx context.Context) error { return v.run(a, ctx) })
}

// timed gives step the action's timeout.
func (a *action) timed(ctx context.Context, step func(context.Context) error) error {
	limit := time.Duration(a.settings.Timeout)
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := step(limited)
	if err == nil || limited.Err() == nil || ctx.Err() != nil {
		return err
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = obstacle("the page did not answer")
	}
	return api.Errorf(api.TimedOut, "%s timed out after %s: %v", a.Type, limit, err)
}

// report adds the tab to the result: the current one, if the action's has closed.
func (a *action) report(ctx context.Context) error {
	a.takeDialogs()
	tabs, err := a.in.describe(ctx)
	i := slices.IndexFunc(tabs, func(t api.Tab) bool { return t.ID == a.tab.id })
	if i < 0 {
		i = slices.IndexFunc(tabs, func(t api.Tab) bool { return t.Current })
	}
	if i >= 0 {
		a.result.Tab = &tabs[i]
	}
	return err
}

func (a *action) takeDialogs() {
	a.in.update(func() { a.result.Dialogs, a.tab.dialogs = append(a.result.Dialogs, a.tab.dialogs...), nil })
}

func (a *action) listTabs(ctx context.Context) (err error) {
	a.result.Tabs, err = a.in.describe(ctx)
	return err
}

func (a *action) switchTab(ctx context.Context) error { return a.tab.show(ctx) }

// closeTab returns to the tab that was used before, where Chromium would show a neighbour.
func (a *action) closeTab(ctx context.Context) error {
	if err := a.in.closeTab(ctx, a.tab); err != nil {
		return err
	}
	if _, current := a.in.snapshot(); current != nil {
		return current.show(ctx)
	}
	return nil
}

// subject names the action's element in a message.
func (a *action) subject() string {
	if a.Ref != "" {
		return fmt.Sprintf("element %.40s", a.Ref)
	}
	return fmt.Sprintf("%.200q", a.Selector)
}
