package eval

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// choreLimit bounds what has no timeout of its own: the set-up, the collection and the keeping.
const choreLimit = 10 * time.Minute

// Outcome is how a run ended.
type Outcome string

// The outcomes.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed" // the agent did
	Errored Outcome = "error"  // the environment failed, so nothing is known of the agent
)

// Stage is a part of a run.
type Stage string

// The stages, in order.
const (
	SetupStage   Stage = "setup"
	AgentStage   Stage = "agent"
	CollectStage Stage = "collect"
	CheckStage   Stage = "check"
)

// Result is what became of one run of a task.
type Result struct {
	Task    string  `json:"task"`
	Run     int     `json:"run"`
	Digest  string  `json:"digest"` // of the task as it was
	Outcome Outcome `json:"outcome"`
	Stage   Stage   `json:"stage,omitempty"` // that did not succeed
	Reason  string  `json:"reason,omitempty"`
	Effort
}

// Effort is what an agent took.
type Effort struct {
	Steps   int      `json:"steps"`
	Seconds float64  `json:"seconds"`
	Tokens  int64    `json:"tokens"`
	Cost    *float64 `json:"cost"` // in dollars; nil if it is not known
}

// failure is an error that counts against the agent. Any other is the environment's.
type failure struct{ error }

func failf(format string, args ...any) error { return failure{fmt.Errorf(format, args...)} }

// run is one attempt at a task, from its set-up to its verdict.
type run struct {
	*Evaluation
	task   *task.Task
	number int
	id     string // the evaluation's
	dir    string // for what it leaves
	log    *Log

	stage Stage
	work  Work
}

func (r *run) timeout() api.Duration { return cmp.Or(r.Timeout, r.task.Timeout.Value) }

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }

func (r *run) enter(stage Stage) {
	r.stage = stage
	r.log.Linef("== %s", stage)
}

// perform fails only if the run's folder cannot be written.
func (r *run) perform(ctx context.Context) (_ Result, err error) {
	if err := errors.Join(os.RemoveAll(r.dir), os.MkdirAll(r.dir, 0o700)); err != nil {
		return Result{}, err
	}
	if r.log, err = createLog(r.path("log.txt")); err != nil {
		return Result{}, err
	}
	r.enter(SetupStage)
	box, err := r.createForAgent(ctx)
	if err == nil {
		defer r.remove(ctx, box)
		err = r.play(ctx, box)
		r.keep(ctx, box, err != nil)
	}
	result := Result{Task: r.task.Name, Run: r.number, Digest: r.task.Digest, Outcome: Passed, Effort: r.work.Effort}
	if err != nil {
		result.Outcome, result.Stage, result.Reason = Errored, r.stage, explain(err)
	}
	if _, blamed := errors.AsType[failure](err); blamed && ctx.Err() == nil {
		result.Outcome, result.Reason = Failed, joinReasons(r.work.Trouble, result.Reason)
	}
	r.log.Linef("== %s", strings.TrimSuffix(string(result.Outcome)+": "+result.Reason, ": "))
	return result, r.log.Close()
}

func (r *run) play(ctx context.Context, box api.Sandbox) error {
	script := script{box: r.Daemon.Box(box.ID), task: r.task, log: r.log}
	if err := asChore(ctx, func(ctx context.Context) error {
		_, err := script.perform(ctx, r.task.Setup)
		return err
	}); err != nil {
		return err
	}
	r.enter(AgentStage)
	if err := r.attempt(ctx, box); err != nil {
		return err
	}
	r.enter(CollectStage)
	if err := asChore(ctx, func(ctx context.Context) error { return r.collect(ctx, script) }); err != nil {
		return err
	}
	r.enter(CheckStage)
	return r.judge(ctx, box)
}

// attempt gives the agent its time. However it ends, what it left is judged, unless the environment failed.
func (r *run) attempt(ctx context.Context, box api.Sandbox) error {
	attempt := Attempt{
		ID:      fmt.Sprintf("eval-%s-%s", r.id, shortHash(r.task.Name, r.number)),
		Task:    r.task,
		Daemon:  r.Daemon,
		Sandbox: box,
		Dir:     r.dir,
		Log:     r.log,
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(r.timeout()))
	defer cancel()
	var err error
	began := time.Now()
	r.work, err = r.Agent.Work(limited, attempt)
	r.work.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	if err == nil && r.work.Outage != nil {
		return fmt.Errorf("the agent's time ran out while its model's server was failing: %w", r.work.Outage)
	}
	if limited.Err() != nil {
		r.work.Trouble = fmt.Sprintf("the agent ran out of its %s", r.timeout())
		return ctx.Err()
	}
	return err
}

func asChore(ctx context.Context, chore func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, choreLimit)
	defer cancel()
	err := chore(ctx)
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return api.Errorf(api.TimedOut, "it took more than %s: %v", choreLimit, err)
	}
	return err
}

// isFault holds for an error that is not of a step's or an agent's making.
func isFault(err error) bool {
	faults := []api.Code{api.Internal, api.Unavailable, api.Crashed, api.Busy, api.Unsupported, api.Unauthorized}
	return err != nil && slices.Contains(faults, api.AsError(err).Code)
}

func explain(err error) string { return joinReasons(err.Error(), api.AsError(err).Hint) }

func joinReasons(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "; " + second
}
