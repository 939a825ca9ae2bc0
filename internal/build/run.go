package build

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"
	"github.com/moby/buildkit/frontend/dockerfile/parser"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/image"
	"github.com/fumehood/fumehood/internal/sandbox"
	"github.com/fumehood/fumehood/internal/store"
)

const (
	// scriptPath is in memory, so no layer has it.
	scriptPath = "/dev/shm/heredoc"
	// buildLabel marks the sandbox of a step with the name of its image.
	buildLabel = "build"
)

func (j *job) run(ctx context.Context, s *stage, c *instructions.RunCommand) *change {
	argv, script := s.commandOf(c)
	command := api.Command{Argv: argv, User: s.Config.User, Timeout: j.Timeout}
	spec := api.Spec{Image: j.Refs[0], Tier: j.Tier, Risk: j.Risk, Limits: j.Limits, Network: j.Network, NetworkRules: j.NetworkRules}
	if instructions.GetNetwork(c) == instructions.NetworkNone {
		spec.Network, spec.NetworkRules = api.NetworkNone, api.NetworkRules{}
	}
	spec.Labels = map[string]string{buildLabel: j.Refs[0]}
	stack := s.Clone()
	stack.Config.Env = s.scope().list()

	key := store.ID("RUN", fmt.Sprintf("%q %q", argv, stack.Config.Env), script, command.User, s.resolve("."))
	return &change{key, func(draft *store.Draft) error {
		root, err := j.workshop.Root(ctx, stack)
		if err != nil {
			return err
		}
		return j.config.Sandboxes.WithThrowaway(ctx, j.caller, spec, root, func(box *sandbox.Box) error {
			if choice := box.Info().TierChoice; choice != nil && choice.Caution != "" {
				j.report(api.BuildEvent{Note: choice.Caution})
			}
			if script != "" {
				if _, err := box.Files(command.User).Write(ctx, scriptPath, nil, strings.NewReader(script)); err != nil {
					return err
				}
			}
			if err := execute(ctx, box, command, j.report); err != nil {
				if root.LentApt && !slices.Contains(spec.Allow, aptPreset) && strings.Contains(fmt.Sprint(argv), "apt") {
					return withoutSources(err)
				}
				return err
			}
			return box.Harvest(ctx, func(upper string) error { return image.Absorb(ctx, draft, upper) })
		})
	}}
}

// withoutSources explains what no denial does: with no sources, apt asks no host.
func withoutSources(err error) error {
	if failure := api.AsError(err); failure.Code == api.BuildFailed && failure.Hint == "" {
		return failure.WithHint("this image's apt has no sources of its own: add --allow %s", aptPreset)
	}
	return err
}

// commandOf returns what a RUN runs, and what that expects at scriptPath.
func (s *stage) commandOf(c *instructions.RunCommand) (argv []string, script string) {
	command := c.ShellDependantCmdLine
	if len(c.Files) == 0 {
		return s.argv(command), ""
	}
	line := strings.Join(c.CmdLine, " ")
	if parser.MustParseHeredoc(line) == nil { // they are a command's input, which the shell sees to
		var text strings.Builder
		text.WriteString(line)
		for _, file := range c.Files {
			text.WriteString("\n" + file.Data + file.Name)
		}
		command.CmdLine = []string{text.String()}
		return s.argv(command), ""
	}
	if script = c.Files[0].Data; c.Files[0].Chomp {
		script = parser.ChompHeredocContent(script)
	}
	if interpreter := interpreterOf(script); interpreter != nil {
		return append(interpreter, scriptPath), script
	}
	command.CmdLine = []string{script}
	return s.argv(command), ""
}

// interpreterOf reads a "#!" line as the kernel does: a program, and at most one argument.
func interpreterOf(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, has := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	switch {
	case !has || len(words) == 0:
		return nil
	case len(words) == 1:
		return words
	}
	return []string{words[0], strings.TrimSpace(strings.Replace(line, words[0], "", 1))}
}

// execute runs a command that must succeed, and reports its output and its denials.
func execute(ctx context.Context, box *sandbox.Box, command api.Command, report Report) error {
	var outcome *api.Outcome
	err := box.Exec(ctx, command, func(event api.Event) error {
		for _, output := range [][]byte{event.Stdout, event.Stderr} {
			if len(output) > 0 {
				report(api.BuildEvent{Output: output})
			}
		}
		if event.Exit != nil {
			outcome = event.Exit
		}
		return nil
	})
	if err != nil {
		return err
	}
	if len(outcome.Denials) > 0 {
		report(api.BuildEvent{Denials: outcome.Denials})
	}
	failure := api.Errorf(api.BuildFailed, "it exited with %d", outcome.ExitCode)
	switch {
	case outcome.TimedOut:
		return api.Errorf(api.BuildFailed, "it did not end within %v", command.Timeout)
	case outcome.ExitCode == 0:
		return nil
	case len(outcome.Denials) > 0:
		return failure.WithHint("it was denied %s: %s", outcome.Denials[0].Target, outcome.Denials[0].Hint)
	}
	return failure
}
