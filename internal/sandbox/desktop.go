package sandbox

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/policy/batch"
	"github.com/fumehood/fumehood/internal/timeline"
	"github.com/fumehood/fumehood/internal/wire"
)

// Desktop carries out actions on the screen, as one step.
func (b *Box) Desktop(ctx context.Context, actions api.DesktopBatch) (reply api.DesktopReply, err error) {
	if err := cmp.Or(b.needDesktop(), batch.CheckDesktop(&actions)); err != nil {
		return reply, err
	}
	call := &wire.DesktopBatch{DesktopBatch: actions}
	launches := slices.ContainsFunc(actions.Actions, func(a api.DesktopAction) bool { return a.Type == api.DesktopLaunch })
	if launches {
		call.Env, call.Workdir = b.environment(&api.Command{}), b.Root.Workdir
	}
	beginning := timeline.Beginning{Action: api.ActionDesktop, Desktop: batch.DesktopRecord(actions.Actions), Size: actions.Size}
	reply.Acted, err = b.onDesktop(ctx, beginning, func(ctx context.Context, a *action) (err error) {
		if launches {
			if err := b.gateway.Equip(ctx); err != nil {
				return err
			}
		}
		reply.Results, err = a.guest.Desktop.Act(ctx, call)
		for _, result := range reply.Results {
			a.keepFrame(result.Picture)
		}
		if failed := len(reply.Results); err != nil {
			return batch.Blame(err, failed, len(actions.Actions), actions.Actions[failed].Type)
		}
		return nil
	})
	return reply, err
}

// Browser carries out actions in the browser, as one step.
func (b *Box) Browser(ctx context.Context, actions api.BrowserBatch) (reply api.BrowserReply, err error) {
	if err := batch.CheckBrowser(&actions); err != nil {
		return reply, err
	}
	actions.BrowserSettings = batch.BrowserSettings(actions.BrowserSettings, b.Spec.Browser)
	for _, action := range actions.Actions {
		for i, file := range action.Files {
			if action.Files[i], err = b.resolve(file); err != nil {
				return reply, err
			}
		}
	}
	beginning := timeline.Beginning{Action: api.ActionBrowser, Browser: batch.BrowserRecord(actions.Actions)}
	reply.Acted, err = b.onDesktop(ctx, beginning, func(ctx context.Context, a *action) (err error) {
		reply.Results, err = a.guest.Desktop.Browse(ctx, &actions)
		for _, result := range reply.Results {
			a.keepFrame(result.Picture)
		}
		if failed := len(reply.Results); err != nil {
			return batch.Blame(err, failed, len(actions.Actions), actions.Actions[failed].Type)
		}
		return nil
	})
	return reply, err
}

// View joins a connection to the screen's VNC server. It calls accept for one
// only if that can be done.
func (b *Box) View(ctx context.Context, control bool, accept func() (wire.Duplex, error)) error {
	if err := b.needDesktop(); err != nil {
		return err
	}
	action := api.ActionView
	if control {
		action = api.ActionControl
	}
	return b.join(ctx, action, wire.CallVNC, control, accept)
}

// DevTools is like [Box.View], for the browser. Each message ends in a NUL byte.
func (b *Box) DevTools(ctx context.Context, accept func() (wire.Duplex, error)) error {
	return b.join(ctx, api.ActionDevTools, wire.CallDevTools, nil, accept)
}

func (b *Box) join(ctx context.Context, name api.Action, call wire.DesktopCall, argument any, accept func() (wire.Duplex, error)) error {
	_, err := b.onDesktop(ctx, timeline.Beginning{Action: name}, func(ctx context.Context, a *action) error {
		joined := false
		err := a.guest.Desktop.Stream(ctx, call, argument, func() (wire.Duplex, error) {
			joined = true
			return accept()
		})
		if joined {
			return nil // hanging up is how it ends, whoever does
		}
		return err
	})
	return err
}

// Frame returns a screenshot that the timeline keeps.
func (b *Box) Frame(id string) (*api.Picture, error) { return b.frames.Read(id) }

func (b *Box) needDesktop() error {
	if !b.Spec.Desktop {
		return cmp.Or[error](b.need(driver.GateDesktop, "a desktop"),
			api.Errorf(api.Conflict, "sandbox %s has no desktop", b.label()).WithHint("create one with --desktop; the browser works without"))
	}
	return nil
}

// onDesktop makes a step of a call to the desktop program.
func (b *Box) onDesktop(ctx context.Context, beginning timeline.Beginning, do func(context.Context, *action) error) (api.Acted, error) {
	if err := b.need(driver.GateDesktop, "a desktop or a browser"); err != nil {
		return api.Acted{}, err
	}
	done, err := b.use(ctx)
	if err != nil {
		return api.Acted{}, err
	}
	defer done()
	ending, err := b.act(ctx, beginning, func(ctx context.Context, a *action) error {
		if err := a.installDesktop(ctx); err != nil {
			return a.explain(err)
		}
		if a.Action == api.ActionView { // it causes nothing
			return a.explainDesktop(ctx, do(ctx, a))
		}
		b.gateway.Assign(wire.DesktopJob, a.Step)
		if a.Action == api.ActionDesktop || a.Action == api.ActionBrowser {
			var stop func()
			ctx, stop = a.whileDesktopLives(ctx)
			defer stop()
		}
		err := a.explainDesktop(ctx, do(ctx, a))
		a.ending.Denials = slices.Concat(a.desktopDenials(err), a.ending.Denials)
		return err
	})
	if err != nil {
		return api.Acted{}, err
	}
	outcome := ending.Outcome()
	return api.Acted{Step: ending.Step, DurationMS: outcome.DurationMS, Denials: outcome.Denials}, nil
}

func (a *action) desktopDenials(failure error) []api.Denial {
	denials := a.box.gateway.DesktopDenials(a.StartedAt)
	if origin := a.guest.Desktop.Origin(); origin != nil {
		blocked, err := a.machine.Blocked(a.ctx, *origin)
		if err != nil && a.ctx.Err() == nil {
			slog.Warn("ask for blocked calls", "sandbox", a.box.ID, "error", err)
		}
		for _, denial := range blocked {
			denial.Unattributed = !slices.ContainsFunc(a.Desktop, func(action api.DesktopAction) bool { return action.Type == api.DesktopLaunch })
			denials = append(denials, denial)
		}
	}
	denials = append(a.desktopBreaches(failure), denials...)
	return denials[:min(len(denials), api.MaxDenials)]
}

// keepFrame puts a picture, if there is one, in the timeline. The caller still
// gets one that cannot be kept.
func (a *action) keepFrame(picture *api.Picture) {
	if picture == nil {
		return
	}
	if picture.Frame = ""; picture.Format != api.FormatJPEG {
		picture.Format = api.FormatPNG // it goes in a file's name and a header
	}
	err := a.box.manager.CheckReserve()
	if err == nil {
		picture.Frame, err = a.box.frames.Keep(picture.Data, picture.Format)
	}
	if err != nil {
		a.ending.Denials = []api.Denial{{Kind: api.DeniedDisk, Target: "a screenshot's place in the timeline", Rule: "disk-reserve", Hint: err.Error()}}
	} else if picture.Frame != "" {
		a.ending.Frames = append(a.ending.Frames, picture.Frame)
	}
}
