// Package eval has an agent attempt tasks, each in a sandbox of its own, and
// judges what it left in a second one that it never had.
package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// label marks every sandbox of an evaluation with its id.
const label = "eval"

// Evaluation is an agent on some tasks.
type Evaluation struct {
	Daemon *client.Client
	Tasks  []*task.Task
	Agent  Agent
	Spec   api.Spec // of the agent's sandboxes; each task adds to it
	Replay string   // a HAR file, for the tasks that have none

	Repeat, Parallel int
	Timeout          api.Duration // in place of each task's
	// Progress gets each result, one at a time, with how many runs are left.
	Progress func(result Result, left int)

	recordings recordings
}

// Run makes the runs that the folder has no verdict for, and reports on all. If ctx
// ends first, those under way are dropped and the report says how many are missing.
func (e *Evaluation) Run(ctx context.Context, folder *Folder) (*Report, error) {
	if err := e.checkHidden(folder); err != nil {
		return nil, err
	}
	if err := e.sweep(ctx, folder); err != nil {
		return nil, err
	}
	results, waiting := e.plan(folder)
	var turn sync.Mutex
	left := len(waiting)
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(e.Parallel)
	for _, r := range waiting {
		runs.Go(func() error {
			if ctx.Err() != nil {
				return nil // the report says that it is missing
			}
			result, err := r.perform(ctx)
			if err != nil || result.Outcome == Errored && ctx.Err() != nil {
				return err
			}
			turn.Lock()
			defer turn.Unlock()
			results, left = append(results, result), left-1
			e.Progress(result, left)
			return folder.store(result)
		})
	}
	err := errors.Join(runs.Wait(), e.sweep(context.WithoutCancel(ctx), folder))
	report := newReport(e.Agent.Name(), folder.Path, e.Tasks, results, left)
	return report, errors.Join(err, folder.conclude(report))
}

// plan goes round by round, so that an evaluation that is cut short has tried each task alike.
func (e *Evaluation) plan(folder *Folder) (judged []Result, waiting []*run) {
	for number := 1; number <= e.Repeat; number++ {
		for _, t := range e.Tasks {
			if result, found := folder.verdict(t, number); found {
				judged = append(judged, result)
			} else {
				waiting = append(waiting, &run{Evaluation: e, task: t, number: number, id: folder.ID, dir: folder.runPath(t.Name, number)})
			}
		}
	}
	return judged, waiting
}

// sweep removes the sandboxes that a killed process or a failed call has left.
func (e *Evaluation) sweep(ctx context.Context, folder *Folder) error {
	boxes, err := e.Daemon.List(ctx, label+"="+folder.ID)
	for _, box := range boxes {
		if failure := e.Daemon.Box(box.ID).Remove(ctx); !errors.Is(failure, api.NotFound) {
			err = errors.Join(err, failure)
		}
	}
	if err != nil {
		return fmt.Errorf("remove the evaluation's sandboxes: %w", err)
	}
	return nil
}

// checkHidden refuses a sandbox that could read a checker, or what one has printed.
func (e *Evaluation) checkHidden(folder *Folder) error {
	var shown []string
	for _, mount := range e.Spec.Mounts {
		shown = append(shown, mount.Source)
	}
	onHost := func(t *task.Task) bool { return cmp.Or(e.specOf(t).Image, api.HostImage) == api.HostImage }
	if slices.ContainsFunc(e.Tasks, onHost) {
		shown = append(shown, "/usr")
	}
	private := []string{folder.Path}
	for _, t := range e.Tasks {
		private = append(private, t.Path(task.FileName), t.Path(task.CheckFolder))
	}
	for _, source := range shown {
		for _, path := range private {
			if holds(source, path) || holds(path, source) {
				return api.Errorf(api.Invalid, "the sandbox shows %s, so the agent could read %s", source, path).
					WithHint("keep the tasks and the results apart from mounts, and from the host image's /usr")
			}
		}
	}
	return nil
}

// holds reports whether path is folder, or is beneath it.
func holds(folder, path string) bool {
	resolved := func(path string) string {
		path, _ = filepath.Abs(path)
		if target, err := filepath.EvalSymlinks(path); err == nil { // it may be on the daemon's machine alone
			path = target
		}
		return strings.TrimSuffix(filepath.ToSlash(path), "/") + "/"
	}
	return strings.HasPrefix(resolved(path), resolved(folder))
}
