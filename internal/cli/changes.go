package cli

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) diffCommand() *cobra.Command {
	var diff api.Diff
	var patch bool
	cmd := &cobra.Command{
		Use:   "diff BOX [FROM [TO]]",
		Short: "List the files that changed",
		Long:  "List the files that differ between two points, by default the creation and now.\nFROM and TO are each a REF.\n\n" + aboutRefs,
		Example: `  fumehood diff dev
  fumehood diff dev @11 @12 --patch
  fumehood diff dev --patch --path /workspace | git apply`,
		Args:              takes(1, 3),
		ValidArgsFunction: completeRef,
		RunE: a.withBox(func(ctx context.Context, box client.Box, refs []string) error {
			refs = append(refs, "", "")
			if diff.From, diff.To = refs[0], refs[1]; patch {
				return a.printPatch(ctx, box, diff)
			}
			changes, err := box.Diff(ctx, diff)
			if err != nil {
				return err
			}
			return a.print(changes, func() error { return a.printLines(changeLines(changes)) })
		}),
	}
	cmd.Flags().BoolVar(&patch, "patch", false, "print a patch for 'git apply'")
	cmd.Flags().StringArrayVar(&diff.Paths, "path", nil, "only this `PATH` inside, and what is beneath it; repeatable")
	cmd.Flags().BoolVar(&diff.Ignored, "ignored", false, "also what .gitignore leaves out of a cow mount")
	return cmd
}

func changeLines(changes []api.Change) []string {
	lines := make([]string, len(changes))
	for i, change := range changes {
		if lines[i] = strings.ToUpper(string(change.Change[:1])) + " " + change.Path; change.Folder {
			lines[i] = strings.TrimSuffix(lines[i], "/") + "/"
		}
	}
	return lines
}

// printPatch is byte-exact, except on a terminal, where a file could hide its own lines.
func (a *app) printPatch(ctx context.Context, box client.Box, diff api.Diff) error {
	patch, err := box.Patch(ctx, diff)
	if err != nil {
		return err
	}
	defer patch.Close()
	if a.json {
		text, err := io.ReadAll(patch)
		if err != nil {
			return err
		}
		return a.printJSON(map[string]string{"patch": string(text)})
	}
	if _, onTerminal := terminalOf(a.stdout); !onTerminal {
		_, err := io.Copy(a.stdout, patch)
		return err
	}
	for lines := bufio.NewReader(patch); err == nil; {
		var line string
		line, err = lines.ReadString('\n')
		_, writeErr := io.WriteString(a.stdout, spellOut(line, func(r rune) bool { return drivesTerminal(r) && r != '\n' && r != '\t' }))
		if err = errors.Join(err, writeErr); errors.Is(err, io.EOF) {
			return writeErr
		}
	}
	return err
}

func (a *app) applyCommand() *cobra.Command {
	var apply api.Apply
	cmd := &cobra.Command{
		Use:   "apply BOX [PATH...]",
		Short: "Write a cow mount's changes to its source",
		Long: `Write all or some of a cow mount's changes to its source, and keep what they
replace. If one of those files has changed on the host, nothing is written. What
the host might later execute, such as a git hook, is held back unless it is named.`,
		Example: `  fumehood apply dev
  fumehood apply dev src/main.go
  fumehood apply dev --branch agent/fix`,
		Args:              takes(1, math.MaxInt),
		ValidArgsFunction: completeBox,
		RunE: a.withBox(func(ctx context.Context, box client.Box, paths []string) error {
			apply.Paths = paths
			applied, err := box.Apply(ctx, apply)
			if err != nil {
				return err
			}
			for _, held := range applied.HeldBack {
				a.notef("held back %s: %s; name it to apply it", held.Path, held.Reason)
			}
			switch {
			case applied.Branch != "":
				return a.printLine(applied, applied.Branch+" "+applied.Commit)
			case applied.Backup != "":
				a.notef("what was replaced is in %s", applied.Backup)
			case len(applied.Changes) == 0:
				a.notef("there is nothing to apply")
			}
			return a.print(applied, func() error { return a.printLines(changeLines(applied.Changes)) })
		}),
	}
	cmd.Flags().StringVar(&apply.Branch, "branch", "", "in place of files, bring the commits over as the new branch `NAME`")
	cmd.Flags().BoolVar(&apply.Ignored, "ignored", false, "also what .gitignore leaves out")
	cmd.Flags().BoolVarP(&apply.DryRun, "dry-run", "n", false, "say what would be written, and write nothing")
	return cmd
}
