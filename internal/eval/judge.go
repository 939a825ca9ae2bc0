package eval

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/agent/tool"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// checkDir is where the checker runs. It has nothing of the agent's, which Python
// would import, and only root can read it, so the agent's code can be run as another user.
const checkDir = "/" + task.CheckFolder

// judge runs the checker on the evidence, in a fresh sandbox of the agent's image.
func (r *run) judge(ctx context.Context, agents api.Sandbox) error {
	fresh, err := r.create(ctx, api.Spec{Image: agents.Image, Tier: agents.Tier, Network: api.NetworkNone})
	if err != nil {
		return err
	}
	defer r.remove(ctx, fresh)
	box, check := r.Daemon.Box(fresh.ID), r.task.Check
	if err := r.furnish(ctx, box.Files().As(root)); err != nil {
		return fmt.Errorf("furnish the checker's sandbox: %w", err)
	}
	r.log.Linef("%.2000s", task.Step{Run: check.Run})
	result, err := box.Exec(ctx, api.Command{Argv: shell(check.Run), User: root, Workdir: checkDir, Timeout: check.Timeout.Value})
	r.log.result(result)
	switch ending := exited("the checker", result.ExitCode, tool.Lines(result.Stdout, result.Stderr)); {
	case err != nil || result.ExitCode == 0:
		return err
	case result.TimedOut: // as it does on the agent's endless loop
		return failf("the checker did not end within %s", check.Timeout.Value)
	case couldNotRun(result.ExitCode):
		return errors.New(ending)
	default:
		return failf("%s", ending)
	}
}

// couldNotRun holds for the exit codes by which a checker or an agent blames the environment.
func couldNotRun(code int) bool {
	return code == api.ExitFailed || code == api.ExitCannotRun || code == api.ExitNotFound
}

func (r *run) furnish(ctx context.Context, files client.Files) error {
	evidence, err := os.Open(r.path(evidenceFile))
	if err != nil {
		return err
	}
	defer evidence.Close()
	if err := files.Unpack(ctx, "/", evidence); err != nil {
		return err
	}
	if _, err := files.MkdirMode(ctx, checkDir, 0o700); err != nil || !r.task.HasCheckFolder() {
		return err
	}
	return copyIn(ctx, files, r.task.Path(task.CheckFolder), checkDir)
}
