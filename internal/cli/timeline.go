package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// shownDetails bounds each list beneath a step.
const shownDetails = 8

func (a *app) timelineCommand() *cobra.Command {
	var follow, jsonLines, mask bool
	var page string
	cmd := &cobra.Command{
		Use:   "timeline BOX",
		Short: "List every action taken in a sandbox",
		Long: `List each step with its command and exit, and beneath it its requests, its
denials and, if the sandbox has --checkpoint, the files that it changed.`,
		Example: `  fumehood timeline dev
  fumehood timeline dev -f
  fumehood timeline dev --jsonl >steps.jsonl
  fumehood timeline dev --html dev.html`,
		Args: func(cmd *cobra.Command, args []string) error {
			switch {
			case a.json && (follow || jsonLines):
				return misuse(cmd, "--json prints one value; use --jsonl alone")
			case page != "" && (a.json || follow || jsonLines):
				return misuse(cmd, "--html goes with none of --json, --jsonl and --follow")
			case page == "" && mask:
				return misuse(cmd, "--mask is for --html")
			case page == "-" && len(args) == 2: // a flag whose value may be left out takes it only after "="
				page = args[1]
				return nil
			}
			return takes(1, 1)(cmd, args)
		},
		ValidArgsFunction: completeBox,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if page != "" {
				return a.saveTimelinePage(args[0], page, mask)
			}
			box, show := c.Box(args[0]), a.printStep
			if jsonLines {
				show = func(step api.Step) error { return a.printJSON(step) }
			}
			// This also finds a wrong name before the heading is out.
			steps, err := box.Timeline(ctx)
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(steps)
			}
			if !jsonLines {
				fmt.Fprintf(a.stdout, stepFormat+"\n", "STEP", "STARTED", "TOOK", "RESULT", "ACTION", "WHAT")
			}
			if follow {
				return followSteps(ctx, box, show)
			}
			for i := 0; i < len(steps) && err == nil; i++ {
				err = show(steps[i])
			}
			return err
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "print each step when it ends, until the sandbox is removed")
	cmd.Flags().BoolVar(&jsonLines, "jsonl", false, "print a line of JSON for each step")
	cmd.Flags().StringVar(&page, "html", "", "write one page with output and screenshots to `FILE`, or to standard output")
	cmd.Flags().Lookup("html").NoOptDefVal = "-"
	cmd.Flags().BoolVar(&mask, "mask", false, "in that page, mask e-mail addresses, card and phone numbers and typed text")
	return cmd
}

// saveTimelinePage leaves it to agentProgram, since templates would slow the start of this one.
func (a *app) saveTimelinePage(box, file string, mask bool) error {
	if _, onTerminal := terminalOf(a.stdout); onTerminal && file == "-" {
		return api.Errorf(api.Invalid, "a page is no use on a terminal").WithHint("name a file: --html FILE")
	}
	return become(agentProgram, []string{"timeline-page", "--mask=" + strconv.FormatBool(mask), "--", box, file})
}

func followSteps(ctx context.Context, box client.Box, show func(api.Step) error) error {
	for step, err := range box.Follow(ctx, 0) {
		if err == nil {
			err = show(step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// stepFormat has fixed widths, since a follower does not know the later rows.
const stepFormat = "%-5s %-9s %-8s %-18s %-9s %s"

func (a *app) printStep(step api.Step) error {
	var requests, denials, frames []string
	for _, frame := range step.Frames {
		frames = append(frames, "frame "+frame)
	}
	for _, event := range step.Network {
		switch {
		case event.Verdict == api.Deny:
		case event.Kind == api.Request:
			requests = append(requests, fmt.Sprintf("%s %s %d", event.Method, clipped(event.URL), event.Status))
		case event.Kind == api.Connection && !strings.HasPrefix(event.Protocol, "http"):
			requests = append(requests, fmt.Sprintf("%s %s:%d", event.Protocol, event.Host, event.Port))
		}
	}
	for _, denial := range step.Denials {
		denials = append(denials, fmt.Sprintf("denied %s %s (rule: %s)", denial.Kind, clipped(denial.Target), denial.Rule))
	}
	lines := []string{fmt.Sprintf(stepFormat, strconv.Itoa(step.Step), when(step.StartedAt), took(step.DurationMS), stepResult(step), step.Action, clipped(stepSubject(step)))}
	for _, details := range [][]string{changeLines(step.Changes), requests, denials, frames} {
		if len(details) > shownDetails {
			details = append(details[:shownDetails], "…")
		}
		for _, detail := range details {
			lines = append(lines, "      "+detail)
		}
	}
	return a.printLines(lines)
}

func stepSubject(step api.Step) string {
	var actions []string
	for _, action := range step.Desktop {
		actions = append(actions, describeDesktop(action))
	}
	for _, action := range step.Browser {
		actions = append(actions, describeBrowser(action))
	}
	switch {
	case actions != nil:
		return strings.Join(actions, "; ")
	case step.Argv != nil:
		return shellWords(step.Argv)
	case step.Action == api.ActionPython && step.Context != string(api.Python):
		return step.Context + ": " + step.Code
	case step.Action == api.ActionPython:
		return step.Code
	case step.Action == api.ActionRollback:
		return "to " + step.To
	case step.To != "":
		return step.Path + " -> " + step.To
	default:
		return step.Path
	}
}

func stepResult(step api.Step) string {
	result := "ok"
	switch {
	case step.Running:
		result = "running"
	case step.TimedOut:
		result = "timed out"
	case step.ExitCode != nil:
		result = "exit " + strconv.Itoa(*step.ExitCode)
	case step.Error != nil && step.Error.Code == api.CellFailed:
		result = "failed"
	case step.Error != nil:
		result = string(step.Error.Code)
	}
	if len(step.Denials) > 0 {
		result += fmt.Sprintf(", %d denied", len(step.Denials))
	}
	return result
}
