package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/mapper"
)

// mapFlags describe a batch.
type mapFlags struct {
	batch         mapper.Batch
	sandboxes     manyFlags
	input, output string
	format        mapper.Format
}

func (a *app) mapCommand() *cobra.Command {
	f := &mapFlags{batch: mapper.Batch{Jobs: runtime.NumCPU(), Retries: 3, Collect: mapper.Collection{Limit: api.GiB}}}
	cmd := &cobra.Command{
		Use:   "map [flags] -- CMD...",
		Short: "Run a command over many inputs, each in a fresh sandbox",
		Long: `Run CMD once for each line of the input, and print a line of JSON for each. The
input takes the place of an argument that is {}, or else comes last. No shell reads it.

A row is tried again after a failure of the environment, and never after one of the
command. With --output, the same command line resumes a batch that was interrupted.

The exit code is 1 if a command failed, and 125 if the environment or Fumehood did.`,
		Example: `  ls data | fumehood map -j 8 --mount data:/data -w /data -- wc -l {}
  fumehood map --input tasks.jsonl --output results.jsonl --collect out -- ./solve
  echo '{"id": "big", "input": "a", "memory": "2g"}' | fumehood map --format jsonl -- echo`,
		Args:              takes(1, many),
		Annotations:       map[string]string{relaysExitCode: ""},
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, argv []string) error {
		rows, err := a.readRows(cmd, f)
		if err != nil {
			return err
		}
		f.batch.Client = c
		if f.batch.Sandbox, f.batch.Command, err = a.prepareMany(cmd, c, &f.sandboxes, argv); err != nil {
			return err
		}
		within := func(arg string) bool { return strings.Contains(arg, mapper.Placeholder) }
		if !slices.Contains(argv, mapper.Placeholder) && slices.ContainsFunc(argv, within) {
			a.notef("warning: {} stands for the input only as a whole argument")
			a.hint(`for a script, use: sh -c 'echo "$1"' sh {}`)
		}
		ctx, stop := untilSignal(ctx)
		defer stop()
		return a.runBatch(ctx, &f.batch, rows, f.output)
	})
	flags := cmd.Flags()
	flags.Var(oneFile(&f.input), "input", "read the rows from a file (default standard input)")
	flags.Var(choice(&f.format, mapper.Lines, mapper.JSONLines), "format", "in jsonl a row may have its own id, image and limits (default by the file's ending)")
	flags.Var(choice(&f.batch.Channel, mapper.AsArgument, mapper.AsVariable, mapper.AsStdin), "as", "how the input reaches the command; env is FUMEHOOD_INPUT (default arg)")
	flags.VarP(oneFile(&f.output), "output", "o", "add the results to a file, and skip the rows that it has")
	flags.VarP(countLimit(&f.batch.Jobs), "jobs", "j", "rows at once (default this machine's processors)")
	flags.Var(parsed{"N", func(text string) (err error) {
		if f.batch.Retries, err = parseCount(text); f.batch.Retries < 0 {
			return errors.New("it cannot be negative")
		}
		return err
	}}, "retries", "how often to try a row again after a failure of the environment (default 3)")
	flags.StringArrayVar(&f.batch.Collect.Paths, "collect", nil, "copy the file or folder `PATH` out of each sandbox; repeatable")
	flags.StringVar(&f.batch.Collect.To, "collect-to", "collected", "into a folder for each row in `DIR`")
	flags.Var(sizeLimit(&f.batch.Collect.Limit), "collect-limit", "the most to collect from one row (default 1g)")
	f.sandboxes.add(cmd)
	return cmd
}

func (a *app) readRows(cmd *cobra.Command, f *mapFlags) ([]mapper.Row, error) {
	format := mapper.Lines
	if strings.HasSuffix(f.input, ".jsonl") || strings.HasSuffix(f.input, ".ndjson") {
		format = mapper.JSONLines
	}
	from := a.stdin
	if f.input != "" && f.input != "-" {
		file, err := os.Open(f.input)
		if err != nil {
			return nil, api.Errorf(api.Invalid, "cannot read the input: %v", err)
		}
		defer file.Close()
		from = file
	} else if _, typed := terminalOf(from); typed && f.input == "" {
		return nil, misuse(cmd, "pipe the inputs in, or name their file with --input")
	}
	return mapper.ReadRows(from, cmp.Or(f.format, format))
}

func (a *app) runBatch(ctx context.Context, batch *mapper.Batch, rows []mapper.Row, output string) error {
	results := []*mapper.Result{}
	var finished map[string]mapper.Finished
	record := func(result *mapper.Result) error { return a.copyJSON(bytes.NewReader(result.Line())) }
	if output != "" {
		journal, err := mapper.OpenJournal(output)
		if err != nil {
			return err
		}
		defer journal.Close()
		finished, record = journal.Finished, func(result *mapper.Result) error {
			_, err := journal.Write(result.Line())
			return err
		}
	} else if a.json {
		record = func(result *mapper.Result) error { results = append(results, result); return nil }
	}
	pending, err := batch.Pending(rows, finished)
	if err != nil {
		return err
	}

	progress := a.newMapProgress(rows, finished)
	batch.OnRetry = progress.retrying
	err = batch.Run(ctx, pending, func(result *mapper.Result) error {
		return progress.add(result, record)
	})
	tally := progress.finish()
	if tally.Left > 0 && output != "" {
		a.hint(fmt.Sprintf("the same command line resumes from %s", output))
	}
	if _, interrupted := errors.AsType[exitCode](err); a.json && (err == nil || interrupted || len(results) > 0) {
		var answer any = results
		if output != "" {
			answer = tally
		}
		err = cmp.Or(a.printJSON(answer), err)
	}
	return cmp.Or(err, tally.exit())
}
