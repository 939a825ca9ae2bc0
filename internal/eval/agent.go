package eval

import (
	"context"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// Agent is what is evaluated. Two with the same name and the same JSON count as one.
type Agent interface {
	Name() string
	// Work ends when the agent is done, or soon after ctx is. An error says that the
	// environment failed it; its own trouble is part of its work.
	Work(ctx context.Context, attempt Attempt) (Work, error)
}

// Attempt is a task, in a sandbox that has been set up for it.
type Attempt struct {
	ID      string // the same whenever this run of this evaluation is made
	Task    *task.Task
	Daemon  *client.Client
	Sandbox api.Sandbox
	Dir     string // for what shows how it went
	Log     *Log
}

func (a Attempt) box() client.Box { return a.Daemon.Box(a.Sandbox.ID) }

// Work is what an agent has to say for itself.
type Work struct {
	Effort
	Answer  string
	Trouble string // why it did not finish
	Outage  error  // of its model's server, if it ended while waiting for that to pass
}

// Idle does nothing, and so shows that a checker can fail.
type Idle struct{}

// Name implements [Agent].
func (Idle) Name() string { return "idle" }

// Work implements [Agent].
func (Idle) Work(context.Context, Attempt) (Work, error) { return Work{}, nil }

// Solution follows a task's own script, and so shows that a checker can pass.
type Solution struct{}

// Name implements [Agent].
func (Solution) Name() string { return "solution" }

// Work implements [Agent].
func (Solution) Work(ctx context.Context, a Attempt) (work Work, err error) {
	if work.Steps = len(a.Task.Solution); work.Steps == 0 {
		return work, api.Errorf(api.NotFound, "the task has no solution")
	}
	work.Answer, err = script{box: a.box(), task: a.Task, log: a.Log}.perform(ctx, a.Task.Solution)
	if err != nil && !isFault(err) {
		work.Trouble, err = "the solution failed at "+err.Error(), nil
	}
	return work, err
}
