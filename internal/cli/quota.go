package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) quotaCommand() *cobra.Command {
	var allowed api.Allowance
	set := &cobra.Command{
		Use: "set TENANT", Short: "Replace the quota of a tenant, or with '*' of each that has none", Args: takes(1, 1),
		Example: "  fumehood quota set ci --sandboxes 50 --memory 64g",
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.SetQuota(ctx, args[0], allowed); err != nil {
				return err
			}
			return a.print(allowed, nil)
		}),
	}
	set.Flags().Var(countLimit(&allowed.Sandboxes), "sandboxes", "at once, stopped and pooled ones included")
	set.Flags().Var(sizeLimit(&allowed.Memory), "memory", "their memory limits together")
	set.Flags().Var(limit(&allowed.CPUs, "N", parseFraction), "cpus", "their CPU limits together")
	return family(&cobra.Command{Use: "quota", Short: "Bound what each tenant may have at once", Example: "  fumehood quota ls"}, set,
		&cobra.Command{
			Use: "ls", Aliases: []string{"list"}, Short: "List quotas, and what counts against them", Example: "  fumehood quota ls", Args: takes(0, 0),
			RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
				quotas, err := c.Quotas(ctx)
				if err != nil {
					return err
				}
				return printList(a, quotas, []string{"TENANT", "SANDBOXES", "MEMORY", "CPUS"}, func(q api.Quota) []string {
					return []string{q.Tenant, outOf(q.Used.Sandboxes, q.Limit.Sandboxes), outOf(q.Used.Memory, q.Limit.Memory), outOf(float32(q.Used.CPUs), float32(q.Limit.CPUs))}
				})
			}),
		},
		&cobra.Command{
			Use: "rm TENANT", Aliases: []string{"remove"}, Short: "Remove a quota", Example: "  fumehood quota rm ci", Args: takes(1, 1),
			RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
				if err := c.RemoveQuota(ctx, args[0]); err != nil {
					return err
				}
				return a.print(args, nil)
			}),
		})
}

func outOf[T ~int | ~int64 | ~float32](used, limit T) string {
	if limit == 0 {
		return fmt.Sprint(used)
	}
	return fmt.Sprint(used, " of ", limit)
}

func (a *app) usageCommand() *cobra.Command {
	var since, until time.Time
	var hourly bool
	cmd := &cobra.Command{
		Use: "usage", Short: "Show what each tenant's sandboxes took", Args: takes(0, 0),
		Long:    "Show what each tenant's sandboxes took. It is kept by the hour, and --json lists the hours.",
		Example: "  fumehood usage --since 30d\n  fumehood usage --since 2026-11-01 --until 2026-12-01 --json",
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			hours, err := c.Usage(ctx, since, until)
			if err != nil {
				return err
			}
			if !hourly && !a.json {
				hours = sumByTenant(hours)
			}
			amount := func(n float64) string { return strconv.FormatFloat(n, 'f', 1, 64) }
			return printList(a, hours, []string{"TENANT", "FROM (UTC)", "CREATED", "SECONDS", "POOLED", "CPU SECONDS", "GiB-SECONDS USED", "ALLOWED"}, func(u api.Usage) []string {
				return []string{
					u.Tenant, u.Hour.Format("2006-01-02 15:04"), strconv.FormatInt(u.Created, 10),
					amount(u.Seconds), amount(u.PooledSeconds), amount(u.CPUSeconds), amount(u.MemoryGiBSeconds), amount(u.LimitGiBSeconds),
				}
			})
		}),
	}
	cmd.Flags().Var(momentFlag(&since), "since", "a date in UTC, an RFC 3339 time, or how long ago")
	cmd.Flags().Var(momentFlag(&until), "until", "likewise")
	cmd.Flags().BoolVar(&hourly, "hourly", false, "a row for each hour")
	return cmd
}

func sumByTenant(hours []api.Usage) (sums []api.Usage) {
	rowOf := map[string]int{}
	for _, hour := range hours {
		if row, seen := rowOf[hour.Tenant]; seen {
			sums[row].Add(hour)
		} else {
			rowOf[hour.Tenant], sums = len(sums), append(sums, hour)
		}
	}
	return sums
}

func momentFlag(into *time.Time) parsed {
	return parsed{"WHEN", func(text string) (err error) {
		for _, layout := range []string{time.DateOnly, time.RFC3339} {
			if *into, err = time.Parse(layout, text); err == nil {
				return nil
			}
		}
		ago, err := api.ParseDuration(text)
		if *into = time.Now().Add(-time.Duration(ago)); err != nil {
			return errors.New("write it as 2026-12-01, 2026-12-01T09:00:00Z or 30d")
		}
		return nil
	}}
}
