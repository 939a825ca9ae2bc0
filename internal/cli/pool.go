package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) poolCommand() *cobra.Command {
	return family(&cobra.Command{Use: "pool", Short: "Keep sandboxes ready, for create and run to claim with --pool", Example: "  fumehood pool create data --size 4"},
		a.poolCreateCommand(), a.poolListCommand(), a.poolRemoveCommand())
}

func (a *app) poolCreateCommand() *cobra.Command {
	var pool api.PoolSpec
	var network networkFlags
	var env envFlags
	var noWait bool
	cmd := &cobra.Command{
		Use:   "create NAME --size N",
		Short: "Create a pool, and wait until it is full",
		Long: `Keep N sandboxes ready. A claim gives one its name, variables, secrets, limits
and policy, and another is made in its place. A claim that asks for what a running
sandbox cannot be given, such as a mount, starts cold.`,
		Example: `  fumehood pool create data --size 4 --image python --preload pandas
  fumehood pool create web --size 2 --desktop --browser
  fumehood pool create app --size 2 --start 'npm run dev' --ready 'curl -sf localhost:3000'
  fumehood create --pool data --name job --env TASK=7`,
		Args:              takes(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) (err error) {
		switch {
		case pool.Size == 0:
			return misuse(cmd, "--size is missing")
		case network.record != "":
			return misuse(cmd, "a recording is one sandbox's; give --record at the claim")
		}
		if pool.Sandbox.Env, err = env.read(); err != nil {
			return err
		}
		if _, err := network.prepare(ctx, c, &pool.Sandbox); err != nil {
			return err
		}
		if err := a.pullIfMissing(ctx, c, pool.Sandbox.Image); err != nil {
			return err
		}
		pool.Name = args[0]
		made, err := c.CreatePool(ctx, pool)
		if err == nil && !noWait {
			made, err = c.AwaitPool(ctx, made.Name)
		}
		if err != nil {
			return err
		}
		if made.Problem != "" {
			a.notef("warning: it has %d of %d: %s", made.Waiting, made.Size, made.Problem)
		}
		return a.printLine(made, made.Name)
	})
	script := func(into *[]string) parsed {
		return parsed{"SCRIPT", func(text string) error { *into = []string{"sh", "-c", text}; return nil }}
	}
	flags := cmd.Flags()
	flags.Var(countLimit(&pool.Size), "size", "how many to keep ready")
	flags.Var(parsed{"N", func(text string) error {
		least, err := parseCount(text)
		pool.Min = &least
		return err
	}}, "min", "how many while it is idle (default 1)")
	flags.Var(timeLimit(&pool.Idle), "idle", "it is idle after this long with no claim (default 15m)")
	flags.StringSliceVar(&pool.Preload, "preload", nil, "have Python import `MODULE`; repeatable")
	flags.Var(script(&pool.Start), "start", "run this shell command in the background in each")
	flags.Var(script(&pool.Ready), "ready", "each is ready once this one succeeds")
	flags.Var(timeLimit(&pool.ReadyTimeout), "ready-timeout", "how long that may take (default 5m)")
	flags.BoolVar(&pool.Browser, "browser", false, "have the browser open in each")
	flags.BoolVar(&noWait, "no-wait", false, "return once the first is ready")
	addSpecFlags(cmd, &pool.Sandbox)
	network.add(cmd)
	env.add(cmd)
	for _, ofOneSandbox := range []string{"name", "pool", "record"} {
		flags.Lookup(ofOneSandbox).Hidden = true
	}
	return cmd
}

func (a *app) poolListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "ls", Aliases: []string{"list"}, Short: "List pools", Example: "  fumehood pool ls", Args: takes(0, 0), ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			pools, err := c.Pools(ctx)
			if err != nil {
				return err
			}
			return printList(a, pools, []string{"NAME", "READY", "WARM CLAIMS", "COLD", "IMAGE", "NOTE"}, func(p api.Pool) []string {
				note := strings.Join(p.Preload, ",")
				if p.Target < p.Size {
					note = "idle"
				}
				return []string{
					p.Name, fmt.Sprintf("%d/%d", p.Waiting, p.Size), strconv.FormatInt(p.Warm, 10), strconv.FormatInt(p.Cold, 10),
					cmp.Or(p.Sandbox.Image, api.HostImage), cmp.Or(p.Problem, note),
				}
			})
		}),
	}
}

func (a *app) poolRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rm NAME...", Aliases: []string{"remove"}, Short: "Remove pools; claimed sandboxes stay", Example: "  fumehood pool rm data",
		Args: takes(1, many), ValidArgsFunction: completePools,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, names []string) (err error) {
			for _, name := range names {
				err = errors.Join(err, c.RemovePool(ctx, name))
			}
			if err != nil {
				return err
			}
			return a.print(names, nil)
		}),
	}
}

func completePools(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	list := func(ctx context.Context, c *client.Client, _ []string) ([]api.Pool, error) { return c.Pools(ctx) }
	return suggest(list, func(pool api.Pool) cobra.Completion { return pool.Name })(cmd, args, typed)
}
