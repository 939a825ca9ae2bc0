package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// filesCall is one run of the files command.
type filesCall struct {
	*app
	files     client.Files
	user      string
	mode      *uint32
	recursive bool
}

// fileVerb is a word that follows BOX, which keeps it from being a subcommand.
type fileVerb struct {
	least, most int    // paths
	flag        string // the one that it takes besides --user
	run         func(*filesCall, context.Context, []string) error
}

func fileVerbs() map[string]fileVerb {
	return map[string]fileVerb{
		"read":  {1, 1, "", (*filesCall).read},
		"write": {1, 1, "mode", (*filesCall).write},
		"ls":    {0, 1, "", (*filesCall).list},
		"stat":  {1, 1, "", (*filesCall).stat},
		"mkdir": {1, 1, "mode", (*filesCall).mkdir},
		"mv":    {2, 2, "", (*filesCall).move},
		"rm":    {1, many, "recursive", (*filesCall).remove},
		"watch": {0, 1, "recursive", (*filesCall).watch},
	}
}

func (a *app) filesCommand() *cobra.Command {
	call := &filesCall{app: a}
	cmd := &cobra.Command{
		Use:   "files BOX VERB [PATH...]",
		Short: "Read, write, list and watch a sandbox's files",
		Long: `Act on a sandbox's files, with the permissions of its user. A relative path
starts at its working directory.

  read PATH      print a file
  write PATH     replace a file with stdin, making its folder if need be
  ls [PATH]      list a folder
  stat PATH      describe a path, without following a link
  mkdir PATH     make a folder and its parents
  mv FROM TO     rename; a TO that ends in / is the folder to move into
  rm PATH...     remove files or empty folders, or with -r whole trees
  watch [PATH]   print changes as they happen, with -r in subfolders too`,
		Example: `  echo 'echo hi' | fumehood files dev write bin/hi --mode 755
  fumehood files dev ls bin
  fumehood files dev watch -r
  fumehood files dev rm -- -rf`,
		Args:              takes(2, many),
		ValidArgsFunction: completeFileVerb,
	}
	cmd.RunE = a.withBox(func(ctx context.Context, box client.Box, args []string) error {
		verb, err := checkFileVerb(cmd, args[0], args[1:])
		if err != nil {
			return err
		}
		call.files = box.Files().As(call.user)
		if len(args) == 1 {
			args = append(args, ".")
		}
		return verb.run(call, ctx, args[1:])
	})
	cmd.Flags().StringVarP(&call.user, "user", "u", "", "act as `USER` (default the sandbox's)")
	cmd.Flags().VarP(modeFlag(&call.mode), "mode", "m", "with write and mkdir: set the mode, such as 755")
	cmd.Flags().BoolVarP(&call.recursive, "recursive", "r", false, "with rm and watch: include all that is beneath")
	return cmd
}

func checkFileVerb(cmd *cobra.Command, name string, paths []string) (fileVerb, error) {
	verb, known := fileVerbs()[name]
	if !known {
		return verb, misuse(cmd, "unknown verb %q: it is one of %s", name, strings.Join(slices.Sorted(maps.Keys(fileVerbs())), ", "))
	}
	for _, flag := range []string{"mode", "recursive"} {
		if cmd.Flags().Changed(flag) && flag != verb.flag {
			return verb, misuse(cmd, "%s takes no --%s", name, flag)
		}
	}
	return verb, takes(verb.least, verb.most)(cmd, paths)
}

func completeFileVerb(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 1 {
		return slices.Sorted(maps.Keys(fileVerbs())), cobra.ShellCompDirectiveNoFileComp
	}
	return completeBox(cmd, args, typed)
}

func modeFlag(into **uint32) pflag.Value {
	return parsed{"MODE", func(text string) error {
		mode, err := strconv.ParseUint(text, 8, 12)
		if err != nil {
			return errors.New("write a mode in octal, such as 644 or 755")
		}
		*into = new(uint32(mode))
		return nil
	}}
}

func (c *filesCall) read(ctx context.Context, paths []string) error {
	if !c.json {
		return c.printStream(c.files.Open(ctx, paths[0]))
	}
	file, err := c.files.Open(ctx, paths[0])
	if err != nil {
		return err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(file, int64(api.MaxResultOutput)+1))
	if err != nil {
		return err
	}
	if api.Size(len(content)) > api.MaxResultOutput {
		return api.Errorf(api.TooLarge, "%q is larger than %s", paths[0], api.MaxResultOutput).WithHint("leave out --json")
	}
	return c.printJSON(map[string]string{"path": paths[0], "content": string(content)})
}

func (c *filesCall) write(ctx context.Context, paths []string) error {
	if c.mode != nil {
		return c.printQuietly(c.files.WriteMode(ctx, paths[0], c.stdin, *c.mode))
	}
	return c.printQuietly(c.files.Write(ctx, paths[0], c.stdin))
}

func (c *filesCall) mkdir(ctx context.Context, paths []string) error {
	if c.mode != nil {
		return c.printQuietly(c.files.MkdirMode(ctx, paths[0], *c.mode))
	}
	return c.printQuietly(c.files.Mkdir(ctx, paths[0]))
}

// printQuietly describes a path only under --json.
func (c *filesCall) printQuietly(info api.FileInfo, err error) error {
	if err != nil {
		return err
	}
	return c.print(info, nil)
}

func (c *filesCall) list(ctx context.Context, paths []string) error {
	entries, err := c.files.List(ctx, paths[0])
	if err != nil {
		return err
	}
	return printList(c.app, entries, fileHeading("NAME"), func(entry api.FileInfo) []string { return fileRow(entry, entry.Name) })
}

func (c *filesCall) stat(ctx context.Context, paths []string) error {
	info, err := c.files.Stat(ctx, paths[0])
	if err != nil {
		return err
	}
	return c.print(info, func() error { return c.printTable([][]string{fileHeading("PATH"), fileRow(info, info.Path)}) })
}

func fileHeading(last string) []string {
	return []string{"TYPE", "MODE", "OWNER", "SIZE", "MODIFIED", last}
}

func fileRow(info api.FileInfo, name string) []string {
	if info.Target != "" {
		name += " -> " + info.Target
	}
	return []string{string(info.Type), fmt.Sprintf("%04o", info.Mode), fmt.Sprintf("%d:%d", info.UID, info.GID), api.Size(info.Size).String(), when(info.ModTime), name}
}

func (c *filesCall) move(ctx context.Context, paths []string) error {
	from, to := paths[0], paths[1]
	if strings.HasSuffix(to, "/") {
		to += path.Base(from)
	}
	if err := c.files.Move(ctx, from, to); err != nil {
		return err
	}
	return c.print(api.Move{From: from, To: to, User: c.user}, nil)
}

func (c *filesCall) remove(ctx context.Context, paths []string) error {
	remove := c.files.Remove
	if c.recursive {
		remove = c.files.RemoveAll
	}
	for _, path := range paths {
		if err := remove(ctx, path); err != nil {
			return err
		}
	}
	return c.print(paths, nil)
}

// watch prints a line for each change, under --json too, as it has no end.
func (c *filesCall) watch(ctx context.Context, paths []string) error {
	for event, err := range c.files.Watch(ctx, paths[0], c.recursive) {
		if err == nil {
			err = c.printLine(event, fmt.Sprintf("%-8s  %s", event.Change, event.Path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
