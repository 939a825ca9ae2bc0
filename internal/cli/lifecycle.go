package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) startCommand() *cobra.Command {
	return a.changeCommand("start", "Start a stopped sandbox", client.Box.Start)
}

func (a *app) stopCommand() *cobra.Command {
	return a.changeCommand("stop", "End a sandbox's processes and keep its files", func(box client.Box, ctx context.Context) (api.Sandbox, error) {
		sandbox, err := box.Stop(ctx)
		if err == nil {
			a.refreshRecording(ctx, box, sandbox.ID)
		}
		return sandbox, err
	})
}

func (a *app) pauseCommand() *cobra.Command {
	var toDisk bool
	cmd := a.changeCommand("pause", "Freeze a sandbox's processes", func(box client.Box, ctx context.Context) (api.Sandbox, error) {
		if toDisk {
			return box.Sleep(ctx)
		}
		return box.Pause(ctx)
	})
	cmd.Flags().BoolVar(&toDisk, "disk", false, "move them to disk and free their memory, until the next call (gvisor)")
	return cmd
}

func (a *app) resumeCommand() *cobra.Command {
	return a.changeCommand("resume", "Let a paused sandbox go on", client.Box.Resume)
}

func (a *app) renewCommand() *cobra.Command {
	var ttl api.Duration
	cmd := a.changeCommand("renew", "Set how long a sandbox lasts from now", func(box client.Box, ctx context.Context) (api.Sandbox, error) {
		return box.Renew(ctx, time.Duration(ttl))
	})
	cmd.Use = "renew BOX --ttl TIME"
	cmd.Example = "  fumehood renew dev --ttl 30m"
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("ttl") {
			return misuse(cmd, "--ttl is missing")
		}
		return nil
	}
	cmd.Flags().Var(parsed{"TIME", func(text string) (err error) {
		ttl, err = api.ParseDuration(text)
		return err
	}}, "ttl", "the remaining lifetime; 0 keeps the sandbox until it is removed")
	return cmd
}

// changeCommand is a command that does one thing to a sandbox, and is silent about it.
func (a *app) changeCommand(verb, summary string, change func(client.Box, context.Context) (api.Sandbox, error)) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " BOX",
		Short:             summary,
		Example:           "  fumehood " + verb + " dev",
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			sandbox, err := change(box, ctx)
			if err != nil {
				return err
			}
			return a.print(sandbox, nil)
		}),
	}
}
