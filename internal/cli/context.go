package cli

import (
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) contextCommand() *cobra.Command {
	return family(&cobra.Command{
		Use: "context", Short: "Manage the interpreters in which 'fumehood python' runs code",
		Example: "  fumehood context create dev scratch\n  fumehood context restart dev",
	},
		a.contextCreateCommand(), a.contextListCommand(),
		a.contextVerb("interrupt", "Interrupt the running cell, and keep the variables", client.Box.InterruptContext),
		a.contextVerb("restart", "Start a context afresh, and end all that it started", client.Box.RestartContext),
		a.contextRemoveCommand())
}

func (a *app) contextCreateCommand() *cobra.Command {
	var spec api.ContextSpec
	var flags execFlags
	cmd := &cobra.Command{
		Use: "create BOX [NAME]", Short: "Start an interpreter with state of its own, and print its name",
		Example: `  fumehood context create dev scratch
  fumehood context create dev web --language javascript -w app
  fumehood python dev --context scratch -c 'x = 1'`,
		Args: takes(1, 2), ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, args []string) (err error) {
			if spec.User, spec.Workdir = flags.command.User, flags.command.Workdir; len(args) > 0 {
				spec.Name = args[0]
			}
			if spec.Env, err = flags.env.read(); err != nil {
				return err
			}
			created, err := box.CreateContext(ctx, spec)
			if err != nil {
				return err
			}
			return a.printLine(created, created.Name)
		}),
	}
	cmd.Flags().StringVar((*string)(&spec.Language), "language", "", "its `LANGUAGE`: python (the default), javascript or bash")
	flags.addIdentity(cmd)
	return cmd
}

func (a *app) contextListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ls BOX", Aliases: []string{"list"}, Short: "List a sandbox's contexts", Example: "  fumehood context ls dev",
		Args: takes(1, 1), ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			contexts, err := box.Contexts(ctx)
			if err != nil {
				return err
			}
			return printList(a, contexts, []string{"NAME", "LANGUAGE", "STATE", "CELLS", "USER", "WORKDIR"}, func(c api.Context) []string {
				return []string{c.Name, string(c.Language), string(c.State), strconv.Itoa(c.Cells), c.User, c.Workdir}
			})
		}),
	}
}

// contextVerb makes a command that acts on one context, by default Python's.
func (a *app) contextVerb(verb, short string, do func(client.Box, context.Context, string) (api.Context, error)) *cobra.Command {
	return &cobra.Command{
		Use: verb + " BOX [NAME]", Short: short, Example: "  fumehood context " + verb + " dev\n  fumehood context " + verb + " dev bash",
		Args: takes(1, 2), ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, args []string) error {
			now, err := do(box, ctx, append(args, string(api.Python))[0])
			if err != nil {
				return err
			}
			return a.print(now, nil)
		}),
	}
}

func (a *app) contextRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm BOX NAME...", Aliases: []string{"remove"}, Short: "Remove contexts, and end all that they started", Example: "  fumehood context rm dev scratch",
		Args: takes(2, many), ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, names []string) (err error) {
			for _, name := range names {
				err = errors.Join(err, box.RemoveContext(ctx, name))
			}
			if err != nil {
				return err
			}
			return a.print(names, nil)
		}),
	}
}
