package eval

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// elementPatience is how long a click waits for its element, as long as the desktop's other waits.
const elementPatience = 30 * time.Second

// script carries out a task's steps in a sandbox.
type script struct {
	box  client.Box
	task *task.Task
	log  *Log
}

func shell(text string) []string { return []string{"sh", "-ec", text} }

// perform stops at the first step that fails, and returns what the last one gave.
func (s script) perform(ctx context.Context, steps []task.Step) (output string, err error) {
	for i, step := range steps {
		s.log.Linef("%.500s", step)
		if output, err = s.step(ctx, step); err != nil {
			return "", fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return output, nil
}

func (s script) step(ctx context.Context, step task.Step) (string, error) {
	switch {
	case step.Run != "":
		return s.run(ctx, api.Command{Argv: shell(step.Run), User: step.User})
	case step.Start != "":
		return s.run(ctx, api.Command{Argv: shell(step.Start), User: step.User, Background: true})
	case step.Copy != "":
		return "", copyIn(ctx, s.box.Files().As(step.User), s.task.Path(step.Copy), step.To)
	case len(step.Launch) > 0:
		return s.onDesktop(ctx, api.DesktopAction{Type: api.DesktopLaunch, Argv: step.Launch})
	case step.Click != "":
		return s.click(ctx, step.Click)
	case step.Type != "":
		return s.onDesktop(ctx, api.DesktopAction{Type: api.DesktopType, Text: step.Type})
	case step.Key != "":
		return s.onDesktop(ctx, api.DesktopAction{Type: api.DesktopKey, Keys: step.Key})
	case step.Desktop != nil:
		return s.onDesktop(ctx, step.Desktop.Value)
	case step.Open != "":
		return s.inBrowser(ctx, api.BrowserAction{Type: api.BrowserOpen, URL: step.Open})
	default:
		return s.inBrowser(ctx, step.Browser.Value)
	}
}

func (s script) run(ctx context.Context, command api.Command) (string, error) {
	result, err := s.box.Exec(ctx, command)
	if s.log.result(result); err == nil && result.ExitCode != 0 {
		err = api.Errorf(api.Invalid, "%s", exited("the script", result.ExitCode, cmp.Or(result.Stderr, result.Stdout)))
	}
	return result.Stdout, err
}

// copyIn places a file at a path, or what a folder holds in one. By default that is the working directory.
func copyIn(ctx context.Context, files client.Files, local, to string) error {
	info, err := os.Stat(local)
	if err != nil {
		return err
	}
	folder := path.Dir(to)
	if info.IsDir() {
		local, folder = local+string(filepath.Separator)+".", path.Clean(to)
	}
	if _, err := files.Mkdir(ctx, folder); err != nil {
		return err
	}
	return files.CopyIn(ctx, local, cmp.Or(to, "."), client.CopyOptions{FollowLink: !info.IsDir()})
}

func (s script) onDesktop(ctx context.Context, action api.DesktopAction) (string, error) {
	reply, err := s.box.Desktop().Do(ctx, action)
	if s.log.result(api.Result{Outcome: api.Outcome{Denials: reply.Denials}}); len(reply.Results) == 0 {
		return "", err
	}
	return reply.Results[0].Text, err
}

func (s script) inBrowser(ctx context.Context, action api.BrowserAction) (string, error) {
	reply, err := s.box.Browser().Do(ctx, action)
	if s.log.result(api.Result{Outcome: api.Outcome{Denials: reply.Denials}}); len(reply.Results) == 0 {
		return "", err
	}
	return cmp.Or(reply.Results[0].Text, string(reply.Results[0].Value)), err
}

// click waits for an element, and for the screen to be still so that it has its place.
func (s script) click(ctx context.Context, name string) (string, error) {
	named := func(e api.Element) bool { return e.Name == name && e.Ref != "" && e.Bounds != nil }
	for deadline := time.Now().Add(elementPatience); time.Now().Before(deadline); {
		reply, err := s.box.Desktop().Do(ctx, api.DesktopAction{Type: api.DesktopSettle}, api.DesktopAction{Type: api.DesktopTree, Shot: api.Shot{Format: api.FormatJSON}})
		if err != nil {
			return "", err
		}
		for _, result := range reply.Results {
			if i := slices.IndexFunc(result.Elements, named); i >= 0 {
				return s.onDesktop(ctx, api.DesktopAction{Type: api.DesktopClick, Ref: result.Elements[i].Ref})
			}
		}
	}
	return "", api.Errorf(api.TimedOut, "nothing on the screen has the name %.80q", name)
}
