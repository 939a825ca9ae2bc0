package cli

import (
	"context"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) jobsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "jobs BOX",
		Short:             "List a sandbox's commands, running and ended",
		Example:           "  fumehood jobs dev",
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			jobs, err := box.Jobs(ctx)
			if err != nil {
				return err
			}
			return printList(a, jobs, []string{"JOB", "STATE", "STARTED", "OUTPUT", "COMMAND"}, func(job api.Job) []string {
				return []string{strconv.Itoa(job.ID), jobState(job), when(job.StartedAt), api.Size(job.OutputBytes).String(), clipped(shellWords(job.Argv))}
			})
		}),
	}
}

func jobState(job api.Job) string {
	switch {
	case job.Outcome == nil:
		return "running"
	case job.Outcome.TimedOut:
		return "timed out"
	default:
		return "exit " + strconv.Itoa(job.Outcome.ExitCode)
	}
}

func (a *app) attachCommand() *cobra.Command {
	var interactive bool
	cmd := &cobra.Command{
		Use:   "attach BOX JOB",
		Short: "Bring a job to the foreground",
		Long: `Show a job's output from its start, pass signals to it, and exit as it does. To
watch a job without touching it, use "logs -f".

` + exitCodesHelp,
		Example: `  job=$(fumehood exec dev -dit -- python3)
  fumehood attach dev "$job" -i`,
		Args:              takes(2, 2),
		Annotations:       map[string]string{relaysExitCode: ""},
		ValidArgsFunction: completeJob,
		RunE: a.withJob(func(ctx context.Context, job client.Job) error {
			info, err := job.Info(ctx)
			if err != nil {
				return err
			}
			l := link{terminal: info.Terminal && info.Running}
			if interactive && info.Running {
				if !info.OpenStdin {
					return api.Errorf(api.Conflict, "job %d takes no input", info.ID).WithHint("start it with -i, or attach without -i")
				}
				l.feed = appendAndClose
			}
			if l.terminal {
				a.fitTerminal(ctx, job)
			}
			return a.foreground(ctx, func(ctx context.Context) (*client.Stream, error) { return job.Follow(ctx, 0) }, l)
		}),
	}
	cmd.Flags().BoolVarP(&interactive, "interactive", "i", false, "pass standard input, to a job that was started with -i")
	return cmd
}

// appendAndClose feeds a job that may have had input before.
func appendAndClose(ctx context.Context, job client.Job, input io.Reader) error {
	if err := job.Append(ctx, input); err != nil {
		return err
	}
	return job.CloseStdin(ctx)
}

func (a *app) killCommand() *cobra.Command {
	var signal string
	cmd := &cobra.Command{
		Use:   "kill BOX JOB",
		Short: "Send a signal to a job",
		Long:  "Send a signal to a job's process group. KILL reaches all that the job started.",
		Example: `  fumehood kill dev 3
  fumehood kill dev 3 -s KILL`,
		Args:              takes(2, 2),
		ValidArgsFunction: completeJob,
		RunE: a.withJob(func(ctx context.Context, job client.Job) error {
			if err := job.Signal(ctx, signal); err != nil {
				return err
			}
			return a.print(api.Signal{Signal: signal}, nil)
		}),
	}
	cmd.Flags().StringVarP(&signal, "signal", "s", "TERM", "the `SIGNAL`'s name or number")
	completeFlag(cmd, "signal", oneOf("TERM", "KILL", "INT", "HUP", "QUIT", "STOP", "CONT", "USR1", "USR2"))
	return cmd
}

// withJob is withClient for a command whose arguments are BOX JOB.
func (a *app) withJob(run func(context.Context, client.Job) error) func(*cobra.Command, []string) error {
	return a.withBox(func(ctx context.Context, box client.Box, args []string) error {
		id, err := parseJobID(args[0])
		if err != nil {
			return err
		}
		return run(ctx, box.Job(id))
	})
}

func parseJobID(text string) (int, error) {
	id, err := strconv.Atoi(text)
	if err != nil || id < 1 {
		return 0, api.Errorf(api.Invalid, "%q is not a job's id", text).WithHint("list them with: fumehood jobs BOX")
	}
	return id, nil
}
