package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "status BOX",
		Aliases: []string{"inspect"},
		Short:   "Describe a sandbox",
		Example: `  fumehood status dev
  fumehood status dev --json | jq -r .state`,
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			sandbox, err := box.Info(ctx)
			if err != nil {
				return err
			}
			return a.print(sandbox, func() error { return a.printTable(statusRows(sandbox)) })
		}),
	}
}

func statusRows(s api.Sandbox) [][]string {
	var rows [][]string
	add := func(name string, value any) {
		if !reflect.ValueOf(value).IsZero() {
			rows = append(rows, []string{name, fmt.Sprint(value)})
		}
	}
	add("id", s.ID)
	add("name", s.Name)
	add("state", s.State)
	add("reason", s.Reason)
	add("tier", s.Tier)
	rows = append(rows, choiceRows(s.TierChoice)...)
	add("image", s.Image)
	add("user", s.User)
	add("workdir", s.Workdir)
	add("created", when(s.CreatedAt))
	add("expires", when(s.ExpiresAt))
	add("throwaway", s.Throwaway)
	add("memory", s.Memory)
	add("memory-soft", s.MemorySoft)
	add("cpus", s.CPUs)
	add("pids", s.Pids)
	add("io-weight", s.IOWeight)
	add("disk", s.Disk)
	add("read-only", s.ReadOnly)
	for _, mount := range s.Mounts {
		add("mount", fmt.Sprintf("%s:%s:%s", mount.Source, mount.Target, cmp.Or(mount.Mode, api.ReadOnly)))
	}
	for _, tool := range s.Tools {
		for _, mount := range tool.Mounts {
			add("tool", tool.Name+": "+mount.Target)
		}
	}
	for _, tmpfs := range s.Tmpfs {
		add("tmpfs", strings.TrimSuffix(tmpfs.Target+":"+tmpfs.Size.String(), ":0B"))
	}
	for _, ulimit := range s.Ulimits {
		add("ulimit", fmt.Sprintf("%s=%d:%d", ulimit.Name, ulimit.Soft, ulimit.Hard))
	}
	rows = append(rows, policyRows(api.NetworkPolicy{Mode: s.Network, NetworkRules: s.NetworkRules})...)
	for _, port := range s.Ports {
		add("port", published(port))
	}
	add("record", s.Record)
	add("replay", s.Replay)
	add("env", strings.Join(slices.Sorted(maps.Keys(s.Env)), " ")) // values may be secret
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		add("label", key+"="+s.Labels[key])
	}
	for _, warning := range s.Warnings {
		add("warning", warning)
	}
	return rows
}

func (a *app) statsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "stats BOX",
		Short:             "Show what a sandbox uses now",
		Example:           "  fumehood stats dev",
		Args:              takes(1, 1),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, _ []string) error {
			stats, err := box.Stats(ctx)
			if err != nil {
				return err
			}
			return a.print(stats, func() error {
				return a.printTable([][]string{
					{"memory", usage(stats.Memory, stats.MemoryLimit)},
					{"cpu", fmt.Sprintf("%.2fs", stats.CPUSeconds)},
					{"pids", strconv.Itoa(stats.Pids)},
					{"disk", usage(stats.Disk, stats.DiskLimit)},
				})
			})
		}),
	}
}

func usage(used, limit api.Size) string {
	if limit == 0 {
		return used.String()
	}
	return used.String() + " of " + limit.String()
}
