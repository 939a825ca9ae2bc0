package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// place is one side of a copy.
type place struct {
	box  string // empty for this machine
	path string
}

// parsePlace reads BOX:PATH or a local path. No sandbox has a name that starts
// with a dot or holds a slash, so ./a:b is local, and so is C:\a on Windows.
func parsePlace(text string) place {
	box, path, found := strings.Cut(text, ":")
	if !found || box == "" || box[0] == '.' || strings.ContainsAny(box, `/\`) || filepath.VolumeName(text) != "" {
		return place{path: text}
	}
	return place{box: box, path: cmp.Or(path, ".")}
}

func (p place) isStdio() bool { return p == place{path: "-"} }

func (a *app) cpCommand() *cobra.Command {
	var user string
	var options client.CopyOptions
	cmd := &cobra.Command{
		Use:   "cp SRC DST",
		Short: "Copy a file or a tree into, out of or between sandboxes",
		Long: `Copy a file or a tree. Either side, or both, may be BOX:PATH; write a local name
that has a colon as ./NAME.

If DST is a folder the copy lands inside it, and otherwise it takes that name.
SRC/. stands for what the folder holds. A - is a tar archive on stdin or stdout.
Modes, times and links are kept, and the copy belongs to whoever receives it.`,
		Example: `  fumehood cp ./project dev:/workspace
  fumehood cp ./project/. dev:
  fumehood cp dev:dist/app.whl .
  fumehood cp --user root dev:/etc/app.conf test:/etc`,
		Args: takes(2, 2),
	}
	cmd.RunE = a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
		from, to := parsePlace(args[0]), parsePlace(args[1])
		switch {
		case from.path == "" || to.path == "":
			return misuse(cmd, "a path is empty")
		case from.box == "" && to.box == "":
			return misuse(cmd, "neither side is in a sandbox: write one as BOX:PATH")
		case to.isStdio() && a.json:
			return misuse(cmd, "an archive on stdout is not JSON")
		}
		if err := a.copy(ctx, c, from, to, user, options); err != nil {
			return err
		}
		return a.print(api.Move{From: args[0], To: args[1], User: user}, nil)
	})
	cmd.Flags().StringVarP(&user, "user", "u", "", "read and write inside as `USER` (default the sandbox's)")
	cmd.Flags().BoolVarP(&options.FollowLink, "follow-link", "L", false, "if SRC is a link, copy what it points to")
	cmd.Flags().BoolVar(&options.OutsideLinks, "outside-links", false, "accept links from a sandbox that point out of the copied tree")
	return cmd
}

func (a *app) copy(ctx context.Context, c *client.Client, from, to place, user string, options client.CopyOptions) error {
	source, destination := c.Box(from.box).Files().As(user), c.Box(to.box).Files().As(user)
	switch {
	case from.isStdio():
		return destination.Unpack(ctx, to.path, a.stdin)
	case to.isStdio():
		return a.printStream(source.Pack(ctx, from.path, options))
	case from.box == "":
		return destination.CopyIn(ctx, from.path, to.path, options)
	case to.box == "":
		// An interrupted copy still has a half-written file to remove.
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		return source.CopyOut(ctx, from.path, to.path, options)
	}
	return source.CopyTo(ctx, from.path, destination, to.path, options)
}

// printStream copies a download to stdout, byte for byte.
func (a *app) printStream(stream io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(a.stdout, stream)
	return err
}
