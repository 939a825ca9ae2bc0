package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

func (d *desktopVerbs) lookVerbs() []*cobra.Command {
	shot := &d.action.Shot
	return []*cobra.Command{
		d.command(desktopVerb{use: "screenshot -o FILE", short: "Save a picture of the screen", kind: api.DesktopScreenshot,
			read: func([]string) error {
				d.output = cmp.Or(d.output, "-")
				shot.Format = cmp.Or(shot.Format, pictureFormat(d.output))
				return nil
			},
			show: func(r api.DesktopResult) error {
				if d.output == "-" {
					return nil
				}
				return d.print(r, func() error { return d.printText(r.Text) })
			},
		}, d.inRegion, d.inWindow, func(cmd *cobra.Command) {
			cmd.Flags().VarP(oneFile(&d.output), "output", "o", "where to save it; - is standard output")
			cmd.Flags().Var(resolutionFlag(&shot.Size), "size", "scale the picture to this size")
			cmd.Flags().StringVar(&shot.Format, "format", "", "png or jpeg (default: by the file's name)")
			cmd.Flags().Var(countLimit(&shot.Quality), "quality", "of a JPEG, 1 to 100 (default 80)")
			cmd.Flags().BoolVar(&shot.Pointer, "pointer", false, "draw the pointer")
			cmd.Flags().BoolVar(&shot.Marks, "marks", false, "draw the references of the tree, and print it")
		}),
		d.command(desktopVerb{use: "tree", short: "Print the accessibility tree", kind: api.DesktopTree,
			read: func([]string) error { shot.Format = d.treeFormat(); return nil },
			show: func(r api.DesktopResult) error { return d.printTree(r.Text, r.Elements, r.Partial) },
		}, d.inWindow, d.sized),
		d.command(desktopVerb{use: "screen", short: "Print the screen's size and the pointer's place", kind: api.DesktopScreen,
			show: func(r api.DesktopResult) error {
				at := cmp.Or(r.Pointer, new(api.Point))
				return d.printLine(r, fmt.Sprintf("%s, pointer at %d %d", r.Size, at.X, at.Y))
			},
		}, d.sized),
		d.command(desktopVerb{use: "resize WxH", short: "Change the screen's size", kind: api.DesktopResize, least: 1, most: 1,
			read: func(args []string) error { return shot.Size.UnmarshalText([]byte(args[0])) },
		}, d.then),
	}
}

func (d *desktopVerbs) waitVerbs() []*cobra.Command {
	return []*cobra.Command{
		d.command(desktopVerb{use: "settle", short: "Wait until the screen is still", kind: api.DesktopSettle}, d.timed, func(cmd *cobra.Command) {
			cmd.Flags().Var(timeLimit(&d.action.Duration), "quiet", "how long it must be still")
			cmd.Flags().VarP(oneFile(&d.output), "output", "o", "then save a screenshot")
		}),
		d.command(desktopVerb{use: "wait-for-change", short: "Wait until the screen differs from the last screenshot or action", kind: api.DesktopWaitForChange},
			d.inRegion, d.timed, d.then),
		d.command(desktopVerb{use: "wait-for-text TEXT", short: "Wait until a window shows text", kind: api.DesktopWaitForText, least: 1, most: many, read: d.readText},
			d.inWindow, d.timed, d.then),
	}
}

func (d *desktopVerbs) readText(args []string) (err error) {
	d.action.Text, err = d.textOf(args)
	return err
}

func (d *desktopVerbs) frameVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use: "frame ID -o FILE", Short: "Save a screenshot that the timeline lists", Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			box, err := d.box()
			if err != nil {
				return err
			}
			picture, err := box.Frame(cmd.Context(), args[0])
			if err == nil {
				err = d.save(cmp.Or(d.output, "-"), picture)
			}
			if err != nil {
				return err
			}
			return d.print(map[string]string{"path": d.output}, nil)
		},
	}
	cmd.Flags().VarP(oneFile(&d.output), "output", "o", "where to save it; - is standard output")
	return cmd
}
