package trajectory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

// OfSandbox tells a sandbox's timeline. Its pictures can be loaded while ctx lasts.
func OfSandbox(ctx context.Context, box client.Box) (*Trajectory, error) {
	info, err := box.Info(ctx)
	if err != nil {
		return nil, err
	}
	steps, err := box.Timeline(ctx)
	if err != nil {
		return nil, err
	}
	t := &Trajectory{
		Title: cmp.Or(info.Name, info.ID),
		Facts: [][2]string{
			{"sandbox", info.ID}, {"state", string(info.State)}, {"image", info.Image}, {"tier", string(info.Tier)},
			{"network", string(info.Network)}, {"steps", strconv.Itoa(len(steps))},
		},
		Load: func(frame string) ([]byte, error) { return box.Frame(ctx, frame) },
	}
	screen := info.Resolution
	for _, step := range steps {
		entries := entriesOf(step, screen)
		if step.Action == api.ActionExec {
			output, err := outputOf(ctx, box.Job(step.Step))
			if err != nil {
				return nil, fmt.Errorf("read the output of step %d: %w", step.Step, err)
			}
			entries[0].Text = tool.Lines(output, entries[0].Text)
		}
		t.Entries = append(t.Entries, entries...)
		for _, action := range step.Desktop {
			if action.Type == api.DesktopResize && step.Error == nil {
				screen = action.Size
			}
		}
		if step.Action == api.ActionRollback {
			screen = info.Resolution
		}
	}
	return t, nil
}

// AddEffects gives a task's steps their changes and requests, from the sandboxes that are still there.
func (t *Trajectory) AddEffects(ctx context.Context, daemon *client.Client) error {
	timelines := map[string][]api.Step{}
	for i := range t.Entries {
		entry, span := &t.Entries[i], t.Entries[i].Span
		if _, known := timelines[span.Sandbox]; !known && span.Sandbox != "" {
			steps, err := daemon.Box(span.Sandbox).Timeline(ctx)
			if timelines[span.Sandbox] = steps; err != nil && !errors.Is(err, api.NotFound) {
				return err
			}
		}
		for _, step := range timelines[span.Sandbox] {
			if span.After < step.Step && step.Step <= span.Through {
				entry.Changes, entry.Requests = append(entry.Changes, step.Changes...), append(entry.Requests, step.Network...)
			}
		}
	}
	return nil
}

// entriesOf returns one for the step, and another for each picture past its first.
func entriesOf(step api.Step, screen api.Resolution) []Entry {
	entries := []Entry{{
		Kind: Step, At: step.StartedAt, Step: step.Step, DurationMS: step.DurationMS, Text: endingOf(step),
		Tool: string(step.Action), Input: subjectOf(step), Desktop: step.Desktop, Browser: step.Browser, View: cmp.Or(step.Size, screen),
		Failed:  step.Error != nil || (step.ExitCode != nil && *step.ExitCode != 0),
		Denials: step.Denials, Changes: step.Changes, Requests: step.Network, Snapshot: step.Checkpoint,
	}}
	shots := slices.DeleteFunc(slices.Clone(step.Desktop), func(a api.DesktopAction) bool { return a.Type != api.DesktopScreenshot })
	for i, frame := range step.Frames {
		if i > 0 {
			entries = append(entries, Entry{Kind: Step, At: step.StartedAt})
		}
		entries[i].Picture, entries[i].Detail = frame, i >= len(shots) || shots[i].Region != nil || shots[i].Window != ""
	}
	return entries
}

func subjectOf(step api.Step) string {
	switch {
	case step.Argv != nil:
		return commandLine(step.Argv)
	case step.Context != "" && step.Context != string(api.Python):
		return step.Context + ": " + step.Code
	case step.To != "":
		return words(step.Path, "→", step.To)
	default:
		return cmp.Or(step.Code, step.Path)
	}
}

func commandLine(argv []string) string {
	return strings.Join(edited(argv, func(word *string) {
		if *word == "" || strings.ContainsAny(*word, " \t\n'\"\\$`&|;<>()*?[]{}#~!") {
			*word = "'" + strings.ReplaceAll(*word, "'", `'\''`) + "'"
		}
	}), " ")
}

func endingOf(step api.Step) (text string) {
	switch {
	case step.Running:
		text = "[still running]"
	case step.TimedOut:
		text = "[timed out]"
	case step.Error != nil:
		text = tool.Explain(step.Error)
	case step.ExitCode != nil && *step.ExitCode != 0:
		text = fmt.Sprintf("[exit code %d]", *step.ExitCode)
	}
	if step.MoreChanges {
		text = tool.Lines(text, "[It changed more files than are listed.]")
	}
	return text
}

// outputOf returns the start and the end of what is kept of a command's output.
func outputOf(ctx context.Context, job client.Job) (string, error) {
	stream, err := job.Output(ctx, 0)
	if errors.Is(err, api.NotFound) || errors.Is(err, api.Conflict) { // it never started, or is out of reach in a paused sandbox
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer stream.Close()
	var output strings.Builder
	_, err = stream.Copy(&output, &output)
	return tool.Cut(output.String(), tool.DefaultMaxOutput), err
}
