package cli

import (
	"context"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) imageCommand() *cobra.Command {
	return family(&cobra.Command{
		Use:   "image",
		Short: "Build, pull, import, export, list and remove images",
		Example: `  fumehood image build -t app .
  fumehood image pull python:3.13
  docker save myapp | fumehood image import -`,
	}, a.imageBuildCommand(), a.imagePullCommand(), a.imageImportCommand(), a.imageExportCommand(),
		a.imageListCommand(), a.imageRemoveCommand(), a.imagePruneCommand())
}

func (a *app) imagePullCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "pull REF",
		Short:             "Fetch an image from its registry",
		Long:              "Fetch an image, or a newer one for a tag that is here. Layers are fetched once, and shared.\nbase, python and desktop are built instead.",
		Example:           "  fumehood image pull python:3.13",
		Args:              takes(1, 1),
		ValidArgsFunction: completeImages,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			image, err := a.pull(ctx, c, api.Pull{Ref: args[0]})
			if err != nil {
				return err
			}
			return a.printLine(image, image.Ref)
		}),
	}
}

// pullIfMissing does what creating a sandbox would do anyway, but visibly.
func (a *app) pullIfMissing(ctx context.Context, c *client.Client, ref string) error {
	if ref == "" || ref == api.HostImage || strings.HasPrefix(ref, api.SnapshotImage) {
		return nil
	}
	_, err := a.pull(ctx, c, api.Pull{Ref: ref, IfMissing: true})
	return err
}

func (a *app) pull(ctx context.Context, c *client.Client, pull api.Pull) (api.Image, error) {
	if api.IsBuiltinImage(pull.Ref) {
		progress := a.newBuildProgress(false)
		defer progress.finish()
		return c.PullImage(ctx, pull, func(event api.PullEvent) {
			if event.Build != nil {
				progress.update(*event.Build)
			}
		})
	}
	_, onTerminal := terminalOf(a.stderr)
	progress := &pullProgress{out: a.stderr, ref: pull.Ref, bar: onTerminal, width: int(a.terminalSize().Cols)}
	defer progress.finish()
	return c.PullImage(ctx, pull, progress.update)
}

func (a *app) imageImportCommand() *cobra.Command {
	var ref string
	cmd := &cobra.Command{
		Use:   "import FILE|- [REF]",
		Short: "Add the images in an archive",
		Long: `Add the images in a "docker save" archive or an OCI archive, or make one of a
tarball of a root. REF names the image, and is needed if the archive does not.`,
		Example: `  docker save myapp | fumehood image import -
  fumehood image import rootfs.tar.gz mybase:1`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 2 && ref != "" {
				return misuse(cmd, "give either REF or --name")
			}
			return takes(1, 2)(cmd, args)
		},
		RunE: a.withClient(func(ctx context.Context, c *client.Client, args []string) error {
			if len(args) == 2 {
				ref = args[1]
			}
			archive, err := a.openInput(args[0])
			if err != nil {
				return err
			}
			defer archive.Close()
			images, err := c.ImportImages(ctx, ref, archive)
			if err != nil {
				return err
			}
			return a.print(images, func() error {
				var refs []string
				for _, image := range images {
					refs = append(refs, image.Ref)
				}
				return a.printLines(refs)
			})
		}),
	}
	cmd.Flags().StringVar(&ref, "name", "", "the image's `REF`")
	return cmd
}

func (a *app) openInput(path string) (io.ReadCloser, error) {
	if path == "-" {
		if _, typed := terminalOf(a.stdin); typed {
			return nil, api.Errorf(api.Invalid, "standard input is a terminal").WithHint("pipe it in, or name its file")
		}
		return io.NopCloser(a.stdin), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, api.Errorf(api.Invalid, "%v", err)
	}
	return file, nil
}

func (a *app) imageListCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "ls",
		Aliases:           []string{"list"},
		Short:             "List images",
		Example:           "  fumehood image ls",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, _ []string) error {
			images, err := c.Images(ctx)
			if err != nil {
				return err
			}
			return printList(a, images, []string{"REF", "DIGEST", "SIZE", "LAYERS", "ADDED", "USED"}, func(image api.Image) []string {
				return []string{image.Ref, shortDigest(image.Digest), image.Size.String(), strconv.Itoa(image.Layers), when(image.AddedAt), when(image.LastUsedAt)}
			})
		}),
	}
}

func (a *app) imageRemoveCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "rm REF...",
		Aliases:           []string{"remove"},
		Short:             "Remove images",
		Example:           "  fumehood image rm python:3.13",
		Args:              takes(1, many),
		ValidArgsFunction: completeImages,
		RunE: a.withClient(func(ctx context.Context, c *client.Client, refs []string) error {
			return a.removeEach(refs, func(ref string) error { return c.RemoveImage(ctx, ref) })
		}),
	}
}
