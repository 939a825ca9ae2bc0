package agentcli

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/internal/cli"
	"github.com/fumehood/fumehood/internal/eval/osworld"
)

func importCommand(kit cli.Kit) *cobra.Command {
	cmd := &cobra.Command{
		Use: "import SOURCE DIR", Short: "Make tasks of OSWorld's files, and list those that are unsupported", Args: cli.Takes(2, 2),
		Long: `Make a task in DIR of each of OSWorld's JSON files at or beneath SOURCE, as far as
its set-up and its checker are plain commands and comparisons of text. The rest are
listed with the reason. A task that DIR already has is left as it is.`,
		Example: "  fumehood eval import --download OSWorld/evaluation_examples/examples osworld",
	}
	download := cmd.Flags().Bool("download", false, "fetch, from this machine, the URLs that the tasks name")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		var fetch osworld.Fetch
		if *download {
			fetch = osworld.Download
		}
		entries, err := osworld.Import(ctx, args[0], args[1], fetch)
		if len(entries) == 0 {
			return err
		}
		rows, count := [][]string{{"TASK", "STATE", "REASON"}}, map[osworld.State]int{}
		for _, entry := range entries {
			rows = append(rows, []string{entry.Name, string(entry.State), entry.Reason})
			count[entry.State]++
		}
		err = errors.Join(err, kit.Print(entries, func() error { return kit.PrintTable(rows) }))
		kit.Notef("%d imported, of which %d exposed; %d unsupported; %d failed",
			count[osworld.Imported]+count[osworld.Exposed], count[osworld.Exposed], count[osworld.Unsupported], count[osworld.Failed])
		if err == nil && count[osworld.Failed] > 0 {
			return cli.Exit(1)
		}
		return err
	}
	return cmd
}
