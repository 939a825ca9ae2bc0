package cli

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) snapshotCommand() *cobra.Command {
	var spec api.SnapshotSpec
	cmd := &cobra.Command{
		Use:   "snapshot BOX",
		Short: "Keep a sandbox as it is now, and print the snapshot's name",
		Long: `Keep a sandbox as it is now, while it runs on. The snapshot outlasts the sandbox,
until 'fumehood snapshots rm'. One with a --name also survives a power cut.`,
		Example: `  fumehood snapshot dev --name ready
  fumehood run --image snapshot:ready -- make test`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			snapshot, err := box.Snapshot(ctx, spec)
			if err != nil {
				return err
			}
			return a.printLine(snapshot, snapshot.Name)
		}),
	}
	cmd.Flags().StringVar(&spec.Name, "name", "", "its `NAME` (default: from the time and the step)")
	cmd.Flags().BoolVar(&spec.Memory, "memory", false, "keep its processes too; needs --tier gvisor")
	return cmd
}

func (a *app) snapshotsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshots [BOX]",
		Short: "List, remove, push and pull snapshots",
		Long: `List a sandbox's snapshots, or all of them. Where a command takes a SNAPSHOT, give
its id, its name, or BOX:NAME.`,
		Example: `  fumehood snapshots dev
  fumehood snapshots rm dev:ready`,
		Args:              takes(0, 1),
		ValidArgsFunction: completeBox,
		RunE:              a.withClient(a.listSnapshots),
	}
	cmd.AddCommand(&cobra.Command{
		Use: "ls [BOX]", Aliases: []string{"list"}, Short: "List snapshots", Example: "  fumehood snapshots ls dev",
		Args: takes(0, 1), ValidArgsFunction: completeBox, RunE: cmd.RunE,
	}, &cobra.Command{
		Use: "rm SNAPSHOT...", Aliases: []string{"remove"}, Short: "Remove snapshots", Example: "  fumehood snapshots rm dev:ready",
		Args: takes(1, math.MaxInt), ValidArgsFunction: completeSnapshots,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, refs []string) error {
			return a.removeEach(refs, func(ref string) error { return c.RemoveSnapshot(ctx, ref) })
		}),
	},
		a.diskCommand("usage", "Say what snapshots, logs and recordings take", (*client.Client).DiskUse),
		a.diskCommand("gc", "Free now what no snapshot or sandbox needs", (*client.Client).Collect),
	)
	cmd.AddCommand(a.transferCommands()...)
	return cmd
}

func (a *app) listSnapshots(ctx context.Context, c *client.Client, args []string) error {
	list := c.Snapshots
	if len(args) > 0 {
		list = c.Box(args[0]).Snapshots
	}
	snapshots, err := list(ctx)
	if err != nil {
		return err
	}
	return printList(a, snapshots, []string{"ID", "NAME", "SANDBOX", "STEP", "KIND", "IMAGE", "ADDED", "CREATED"}, func(s api.Snapshot) []string {
		kind, image := string(s.Kind), s.Image
		if s.Automatic {
			kind += ", automatic"
		}
		if image == api.HostImage {
			image += " (tied to this machine)"
		}
		return []string{s.ID, s.Name, cmp.Or(s.SandboxName, s.Sandbox, "-"), strconv.Itoa(s.Step), kind, image, s.Added.String(), when(s.CreatedAt)}
	})
}

func (a *app) diskCommand(verb, summary string, ask func(*client.Client, context.Context) (api.DiskUse, error)) *cobra.Command {
	return &cobra.Command{
		Use: verb, Short: summary, Example: "  fumehood snapshots " + verb, Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			use, err := ask(c, ctx)
			if err != nil {
				return err
			}
			rows := [][]string{{"Snapshots", use.Snapshots.String()}, {"Logs", use.Logs.String()}, {"Recordings", use.Recordings.String()}}
			if use.Limit > 0 {
				rows = append(rows, []string{"Limit", use.Limit.String()})
			}
			return a.print(use, func() error { return a.printTable(rows) })
		}),
	}
}

func completeSnapshots(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return suggest(func(ctx context.Context, c *client.Client, _ []string) ([]api.Snapshot, error) {
		return c.Snapshots(ctx)
	},
		func(s api.Snapshot) cobra.Completion { return cobra.CompletionWithDesc(s.ID, s.Name) })(cmd, args, typed)
}

// completeRef suggests a sandbox, and then its snapshots.
func completeRef(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return completeBox(cmd, args, typed)
	}
	return suggest(func(ctx context.Context, c *client.Client, args []string) ([]api.Snapshot, error) {
		return c.Box(args[0]).Snapshots(ctx)
	}, func(s api.Snapshot) cobra.Completion { return s.Name })(cmd, args, typed)
}
