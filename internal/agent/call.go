package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/pace"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

const unknownOutcome = "It is not known whether this was carried out, in part or at all. Look before you repeat it."

func refusal(format string, args ...any) *result {
	return &result{Result: model.Result{Text: fmt.Sprintf(format, args...), Failed: true}}
}

// classify returns a call's set of tools, or none if the task lacks it.
func (t *Task) classify(call *model.Call) (set string, _ effect) {
	if f := t.function(call.Name); call.Computer == nil && f != nil {
		return f.set, f.effect
	}
	if call.Computer == nil || !t.Settings.has(DesktopTools) {
		return "", looks
	}
	acts := func(a api.DesktopAction) bool { return a.Type != api.DesktopScreen && a.Type != api.DesktopWait }
	if len(call.Computer.Browser) > 0 || slices.ContainsFunc(call.Computer.Desktop, acts) {
		return DesktopTools, changes
	}
	return DesktopTools, looks
}

// carryOut gives the next call its result.
func (t *Task) carryOut(ctx context.Context, call *model.Call) error {
	set, effect := t.classify(call)
	if call.Computer != nil && t.computerFailed() {
		skipped := refusal("Not carried out, since an earlier action of this turn failed.")
		skipped.Skipped = true
		return t.finish(ctx, call, skipped, false)
	}
	begun := &intent{Key: rand.Text()}
	if call.Confirm != "" { // no vendor takes any result for a call whose question was not approved
		answer, err := t.askPerson(ctx, fmt.Sprintf("%s\nThe model wants to: %s %s", call.Confirm, call.Name, call.Input()))
		if err != nil {
			return err
		}
		if begun.Approved = answer.Approved; !answer.Approved {
			return stop("%s", strings.TrimSuffix("a person denied the vendor's safety question: "+answer.Reason, ": "))
		}
	}
	var refused *result
	switch {
	case call.Mistake != "":
		refused = refusal("Error: %s", call.Mistake)
	case set == "":
		refused = refusal("Error: there is no tool %.80q.", call.Name)
	case effect != looks && t.readOnly():
		refused = refusal("Not carried out: the sandbox is having faults, so for now you can only look and read. Try again in a few steps.")
	case effect != looks && slices.Contains(t.Settings.Confirm, set) && !begun.Approved:
		answer, err := t.askPerson(ctx, fmt.Sprintf("The model wants to: %s %s", call.Name, call.Input()))
		if err != nil {
			return err
		}
		if !answer.Approved {
			refused = refusal("%s", strings.TrimSuffix("Not carried out, since a person denied it: "+answer.Reason, ": "))
		}
	}
	if refused != nil {
		refused.Approved = begun.Approved
		return t.finish(ctx, call, refused, false)
	}
	if effect != looks || begun.Approved {
		if err := t.store(&checkpoint{Intent: begun}); err != nil {
			return err
		}
	}
	return t.perform(ctx, call, begun)
}

// recoverCall sees to a call that an earlier run began.
func (t *Task) recoverCall(ctx context.Context, call *model.Call) error {
	if set, effect := t.classify(call); set != "" && effect != changes {
		return t.perform(ctx, call, t.intent)
	}
	unknown := refusal("The run was interrupted. " + unknownOutcome)
	unknown.Approved = t.intent.Approved
	return t.finish(ctx, call, unknown, true)
}

func (t *Task) perform(ctx context.Context, call *model.Call, begun *intent) (err error) {
	_, effect := t.classify(call)
	r, began := &result{Result: model.Result{Approved: begun.Approved}}, time.Now()
	var output tool.Output
	attempt := func() (err error) {
		if call.Computer != nil {
			output, r.Picture, err = t.useComputer(ctx, call.Computer)
		} else {
			output, err = t.function(call.Name).call(ctx, t, call.Args, begun.Key)
		}
		return err
	}
	stopWatching := t.watchApprovals(ctx)
	if effect == changes {
		err = t.sample(attempt)
	} else {
		err = t.insist(ctx, attempt)
	}
	stopWatching()
	if _, over := errors.AsType[*end](err); over || ctx.Err() != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	if r.Text, r.Failed, r.Denials, r.Took = output.Text, output.Failed, output.Denials, time.Since(began); err != nil {
		r.Text, r.Failed = tool.Explain(err), true
	}
	if errors.Is(err, api.Unavailable) && effect != looks {
		r.Text += " " + unknownOutcome
	}
	return t.finish(ctx, call, r, effect != looks)
}

// finish adds the sandbox's snapshot and the screen to a result, and stores it.
func (t *Task) finish(ctx context.Context, call *model.Call, r *result, changed bool) (err error) {
	if r.Snapshot, err = t.takeSnapshot(ctx, changed); err != nil {
		return err
	}
	f := t.function(call.Name)
	if shows := call.Computer != nil || (f != nil && f.shows); shows && t.Settings.has(DesktopTools) {
		if r.Picture == nil {
			var denials []api.Denial
			if r.Picture, denials, err = t.look(ctx, nil); err != nil {
				return err
			}
			r.Text, r.Denials = tool.WithDenials(r.Text, denials), append(r.Denials, denials...)
		}
		r.URL = t.pageURL(ctx)
	}
	return t.store(&checkpoint{Result: r})
}

func (t *Task) readOnly() bool {
	is := t.health.Verdict() != pace.Healthy
	if is && !t.wasReadOnly {
		t.notice("more than 5%% of the latest calls to the sandbox failed, so the task is read-only until that clears")
	} else if !is && t.wasReadOnly {
		t.notice("the sandbox's faults have cleared")
	}
	t.wasReadOnly = is
	return is
}
