package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

const aboutRefs = `REF is a snapshot's name, or @N for the state after step N. @0 is the creation;
other steps have a state if the sandbox has --checkpoint.`

func (a *app) rollbackCommand() *cobra.Command {
	var noUndo bool
	cmd := &cobra.Command{
		Use:   "rollback BOX REF",
		Short: "Make a sandbox what it was",
		Long: `Make a sandbox's files what they were. Its processes end, unless the snapshot has
them. Its name, ports and policy stay, and the rollback can itself be undone.

` + aboutRefs,
		Example: `  fumehood rollback dev @12
  fumehood rollback dev ready`,
		Args:              takes(2, 2),
		ValidArgsFunction: completeRef,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			done, err := c.Box(args[0]).Rollback(ctx, api.Rollback{Ref: args[1], NoUndo: noUndo})
			if err != nil {
				return err
			}
			a.warn(done.Warnings)
			a.reportNotUndone(done.Outside)
			if done.Undo != "" {
				a.notef("to undo this: fumehood rollback %s %s", args[0], done.Undo)
			}
			return a.print(done, nil)
		}),
	}
	cmd.Flags().BoolVar(&noUndo, "no-undo", false, "throw the present files away unread, as when there is no room to keep them")
	return cmd
}

func (a *app) reportNotUndone(outside api.NotUndone) {
	for _, event := range outside.Requests {
		if event.Kind == api.Request {
			a.notef("not undone: %s %s (step %d)", event.Method, clipped(event.URL), event.Step)
		} else {
			a.notef("not undone: %s sent to %s:%d, unseen (step %d)", api.Size(event.Sent), event.Host, event.Port, event.Step)
		}
	}
	for _, path := range outside.Writes {
		a.notef("not undone: a change to %s, in an rw mount", path)
	}
	if outside.Truncated {
		a.notef("not undone: more of the same")
	}
	if outside.Unlogged {
		a.notef("not undone: whatever it did on the host's network")
	}
}

func (a *app) forkCommand() *cobra.Command {
	var fork api.Fork
	cmd := &cobra.Command{
		Use:   "fork BOX [REF]",
		Short: "Make independent copies of a sandbox, and print their ids",
		Long:  "Make independent copies of a sandbox as it is now, or as it was.\n\n" + aboutRefs,
		Example: `  fumehood fork dev --name other
  fumehood fork dev @12 --name try --count 3`,
		Args:              takes(1, 2),
		ValidArgsFunction: completeRef,
		RunE: a.withBox(func(ctx context.Context, box client.Box, args []string) error {
			if len(args) > 0 {
				fork.Ref = args[0]
			}
			copies, err := box.Fork(ctx, fork)
			if err != nil {
				return err
			}
			a.warn(copies[0].Warnings)
			for _, sandbox := range copies {
				a.reportPorts(sandbox.Ports)
			}
			if fork.Count == 0 {
				return a.printLine(copies[0], copies[0].ID)
			}
			return a.print(copies, func() error { return a.printLines(idsOf(copies)) })
		}),
	}
	cmd.Flags().StringVar(&fork.Name, "name", "", "the copy's `NAME`; several are NAME-1, NAME-2 and so on")
	cmd.Flags().Var(countLimit(&fork.Count), "count", "how many copies to make; --json then prints an array")
	cmd.Flags().BoolVar(&fork.Memory, "memory", false, "copy its processes too; needs --tier gvisor")
	return cmd
}
