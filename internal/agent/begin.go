package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/agent/journal"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/pace"
	"github.com/fumehood/fumehood/internal/agent/price"
	"github.com/fumehood/fumehood/internal/policy"
)

// Order asks for a task, or for more of one.
type Order struct {
	Name     string // made up if it is empty
	Prompt   string
	Settings Settings
	// Sandbox names the one to work in. Otherwise the task gets its own, of Spec.
	Sandbox string
	Spec    api.Spec
}

var errHalfForked = api.Errorf(api.Conflict, "the task ended before its fork of the sandbox was made").WithHint("remove it, and fork again")

func userPrompt(text string) *prompt { return &prompt{Prompt: model.Prompt{Text: text}} }

// Begin makes a task.
func (s *Shelf) Begin(ctx context.Context, daemon *client.Client, order Order) (*Task, error) {
	if strings.TrimSpace(order.Prompt) == "" {
		return nil, api.Errorf(api.Invalid, "the prompt is empty")
	}
	settings := order.Settings.over(defaults)
	return s.create(ctx, daemon, order.Name, settings, func(t *Task) (err error) {
		var box api.Sandbox
		if order.Sandbox != "" {
			box, err = daemon.Box(order.Sandbox).Info(ctx)
		} else if box, err = t.createSandbox(ctx, order.Spec, settings.has(DesktopTools)); err == nil {
			t.Sandbox, t.Owned = box.ID, true
		}
		if err != nil {
			return err
		}
		if !box.Desktop && settings.has(DesktopTools) {
			if order.Settings.Tools != nil {
				return api.Errorf(api.Conflict, "the sandbox has no desktop").WithHint("create it with --desktop, or leave desktop out of --tools")
			}
			settings.Tools = slices.DeleteFunc(slices.Clone(settings.Tools), func(set string) bool { return set == DesktopTools })
		}
		if err := t.store(&checkpoint{Start: &start{Settings: settings, Sandbox: box.ID, Owned: t.Owned}}); err != nil {
			return err
		}
		return t.store(&checkpoint{Prompt: userPrompt(order.Prompt)})
	})
}

// Check refuses what [Shelf.Begin] would of any task with these settings, in a sandbox of spec.
func (s *Shelf) Check(settings Settings, spec api.Spec) error {
	var t Task
	if err := s.equip(&t, settings.over(defaults)); err != nil {
		return err
	}
	return t.keepKeyOutOf(spec)
}

func (t *Task) keepKeyOutOf(spec api.Spec) error {
	for name, value := range spec.Env {
		if t.scrub(value) != value {
			return api.Errorf(api.Invalid, "the variable %s has the model's key, which must stay out of the sandbox", name).WithHint("give it with --secret")
		}
	}
	return nil
}

func (t *Task) createSandbox(ctx context.Context, spec api.Spec, desktop bool) (api.Sandbox, error) {
	if err := t.keepKeyOutOf(spec); err != nil {
		return api.Sandbox{}, err
	}
	spec.Labels = maps.Collect(maps.All(spec.Labels))
	spec.Labels["task"], spec.Checkpoint = cmp.Or(spec.Labels["task"], t.Name), cmp.Or(spec.Checkpoint, api.EveryStep)
	spec.Desktop = spec.Desktop || (desktop && spec.Pool == "")
	box, err := t.daemon.Create(ctx, spec)
	if errors.Is(err, api.Unsupported) && spec.Desktop {
		err = api.AsError(err).WithHint("%s; or do without a desktop: --tools shell,files", api.AsError(err).Hint)
	}
	return box, err
}

// create makes a task's folder, and has fill store its first checkpoints. If that
// fails, nothing is left.
func (s *Shelf) create(ctx context.Context, daemon *client.Client, name string, settings Settings, fill func(*Task) error) (_ *Task, err error) {
	t := &Task{Name: cmp.Or(name, "task-"+strings.ToLower(rand.Text()[:6])), daemon: daemon}
	if err := cmp.Or(policy.CheckTaskName(t.Name), s.equip(t, settings)); err != nil {
		return nil, err
	}
	if err := os.Mkdir(s.path(t.Name), 0o700); errors.Is(err, fs.ErrExist) {
		return nil, api.Errorf(api.Conflict, "there is already a task %q", t.Name).WithHint("choose another name, or: fumehood agent resume %s", t.Name)
	} else if err != nil {
		return nil, err
	}
	if t.lock, err = s.take(t.Name); err != nil {
		return nil, err
	}
	if t.journal, err = journal.Create(s.path(t.Name), s.key); err == nil {
		err = fill(t)
	}
	if err == nil {
		return t, nil
	}
	if t.Close(); t.Owned {
		err = errors.Join(err, daemon.Box(t.Sandbox).Remove(context.WithoutCancel(ctx)))
	}
	return nil, errors.Join(err, os.RemoveAll(s.path(t.Name)))
}

// equip gives a task its model, and what that costs.
func (s *Shelf) equip(t *Task, settings Settings) (err error) {
	if err := settings.check(); err != nil {
		return err
	}
	if t.model, t.endpoint, err = s.openModel(settings.Model); err != nil {
		return err
	}
	prices := cmp.Or(settings.Prices, s.prices())
	if t.price, err = price.Find(prices, t.endpoint.Model); err == nil && t.price == nil && settings.Budget.Cost > 0 {
		err = api.Errorf(api.Invalid, "--max-cost needs a price for %s", t.endpoint.Model).WithHint("add it to %s", prices)
	}
	t.bucket = pace.NewBucket(filepath.Join(s.dir, "buckets"), cmp.Or(t.endpoint.Key, t.endpoint.BaseURL), settings.Rate)
	return err
}

// Resume takes a task up again. The order's settings replace the task's, and its
// prompt, if any, follows what was said so far.
func (s *Shelf) Resume(daemon *client.Client, order Order) (_ *Task, err error) {
	t := &Task{Name: order.Name, daemon: daemon}
	if t.lock, err = s.take(t.Name); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			t.Close()
		}
	}()
	p, j, err := s.read(t.Name, nil)
	if err != nil {
		return nil, err
	}
	t.progress, t.journal = *p, j
	next := t.start
	switch next.Settings = order.Settings.over(t.Settings); {
	case t.task == "":
		return nil, api.Errorf(api.Conflict, "the task ended before its prompt was stored").WithHint("remove it, and run it again")
	case t.Inherited:
		return nil, errHalfForked
	case next.Settings.Model != t.Settings.Model || !slices.Equal(next.Settings.Tools, t.Settings.Tools):
		return nil, api.Errorf(api.Invalid, "a task keeps its model and its tools").WithHint("fumehood agent fork %s @%d", t.Name, t.spent.Steps)
	}
	if err := s.equip(t, next.Settings); err != nil {
		return nil, err
	}
	next.Prompt = order.Prompt
	return t, t.store(&checkpoint{Start: &next})
}

// Fork makes a task that goes on from another's step, in a fork of its sandbox as it was then.
func (s *Shelf) Fork(ctx context.Context, daemon *client.Client, parent string, step int, order Order) (*Task, error) {
	var kept []*checkpoint
	whole, from, err := s.read(parent, func(p *progress, c *checkpoint) {
		if p.spent.Steps < step || (step == 0 && p.snapshot == "") {
			kept = append(kept, c)
		}
	})
	if err != nil {
		return nil, err
	}
	if whole.Inherited {
		return nil, errHalfForked
	}
	if step < 0 || step > whole.spent.Steps || whole.snapshot == "" {
		return nil, api.Errorf(api.NotFound, "the task %s has %d steps, and no step %d", parent, whole.spent.Steps, step)
	}
	settings := order.Settings.over(whole.Settings)
	return s.create(ctx, daemon, order.Name, settings, func(t *Task) error {
		if step == 0 && order.Prompt != "" { // another prompt in place of the first
			kept[1].Prompt.Text, order.Prompt = order.Prompt, ""
		}
		if err := t.inherit(kept, from); err != nil {
			return err
		}
		boxes, err := daemon.Box(whole.Sandbox).Fork(ctx, api.Fork{Ref: t.snapshot})
		if err != nil {
			return fmt.Errorf("fork the sandbox at step %d: %w", step, err)
		}
		t.Sandbox, t.Owned = boxes[0].ID, true
		next := &start{Settings: settings, Sandbox: t.Sandbox, Owned: true, Origin: fmt.Sprintf("%s@%d", parent, step), Prompt: order.Prompt}
		if err := t.store(&checkpoint{Start: next}); err != nil {
			return err
		}
		if step > 0 {
			t.note("The work goes on in a copy of the sandbox. " + processesGone)
		}
		return nil
	})
}

// inherit copies a parent's checkpoints and pictures.
func (t *Task) inherit(kept []*checkpoint, from *journal.Journal) error {
	for _, c := range kept {
		if c.Start != nil {
			c.Start.Owned, c.Start.Inherited = false, true
		}
		if picture := cmp.Or(cmp.Or(c.Prompt, new(prompt)).Picture, cmp.Or(c.Result, new(result)).Picture); picture != nil {
			data, err := from.Picture(picture.ID)
			if err == nil {
				_, err = t.journal.PutPicture(data)
			}
			if err != nil {
				return err
			}
		}
		text, _ := json.Marshal(c) // it came from JSON
		if err := t.journal.Add(text); err != nil {
			return err
		}
		t.apply(c)
	}
	for t.nextCall() != nil {
		left := refusal("Not carried out: the task was forked before this.")
		if left.Snapshot = t.snapshot; t.nextCall().Computer != nil {
			left.Picture, left.Skipped = t.picture, true
		}
		if err := t.store(&checkpoint{Result: left}); err != nil {
			return err
		}
	}
	return nil
}
