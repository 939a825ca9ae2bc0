package agentcli

import (
	"os/exec"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/cli"
	"github.com/fumehood/fumehood/internal/eval"
	"github.com/fumehood/fumehood/internal/eval/task"
)

func (e *evalCommand) chooseAgent(argv []string) (eval.Agent, error) {
	settings, err := e.settings()
	if err != nil {
		return nil, err
	}
	asked := []bool{settings.Model != "", e.solution, e.idle, len(argv) > 0}
	if len(slices.DeleteFunc(asked, func(given bool) bool { return !given })) != 1 {
		return nil, cli.Misuse(e.cmd, "choose one agent: --model MODEL, --solution, --idle, or a command after --")
	}
	if settings.Model != "" {
		return e.loop(settings)
	}
	e.loopFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed {
			err = cli.Misuse(e.cmd, "--%s goes with --model", flag.Name)
		}
	})
	switch {
	case err != nil:
		return nil, err
	case e.solution:
		return eval.Solution{}, nil
	case e.idle:
		return eval.Idle{}, nil
	}
	if _, err := exec.LookPath(argv[0]); err != nil {
		return nil, api.Errorf(api.NotFound, "the agent's command: %v", err).WithHint("it runs on this machine, and not in the sandbox")
	}
	return eval.Command(argv), nil
}

func (e *evalCommand) loop(settings agent.Settings) (eval.Agent, error) {
	shelf, err := openShelf()
	return eval.Loop{Settings: settings, Shelf: shelf, Notice: func(task, text string) {
		for line := range strings.SplitSeq(text, "\n") {
			e.Notef("%s: %s", task, line)
		}
	}}, err
}

func (e *evalCommand) chooseTasks(dir string) ([]*task.Task, error) {
	tasks, err := task.LoadAll(dir)
	if err != nil || len(e.patterns) == 0 {
		return tasks, err
	}
	for _, pattern := range e.patterns {
		if !slices.ContainsFunc(tasks, func(t *task.Task) bool { return matches(pattern, t.Name) }) {
			return nil, api.Errorf(api.NotFound, "no task matches %q", pattern).WithHint("their names are such as %s", tasks[0].Name)
		}
	}
	return slices.DeleteFunc(tasks, func(t *task.Task) bool {
		return !slices.ContainsFunc(e.patterns, func(pattern string) bool { return matches(pattern, t.Name) })
	}), nil
}

func matches(pattern, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if matched, _ := path.Match(path.Clean(pattern), name); matched { // a malformed one matches nothing
			return true
		}
	}
	return false
}
