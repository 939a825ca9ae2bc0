package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func (a *app) desktopCommand() *cobra.Command {
	return a.boxFirst(&cobra.Command{
		Use:   "desktop BOX VERB",
		Short: "See and drive a sandbox's screen",
		Long: `See and drive the screen of a sandbox that was created with --desktop.

A WINDOW is an id from 'windows', or else a class or a part of a title. A REF
names an element of 'tree'. With --size, coordinates are in a screen of that size.`,
		Example: `  fumehood create --name gui --desktop
  fumehood desktop gui launch -- xterm
  fumehood desktop gui type -- 'echo 你好'
  fumehood desktop gui key Enter --settle -o screen.png`,
	}, func(box func() (client.Box, error)) []*cobra.Command {
		d := &desktopVerbs{app: a, box: box}
		return slices.Concat(d.lookVerbs(), d.mouseVerbs(), d.keyboardVerbs(), d.windowVerbs(), d.waitVerbs(), []*cobra.Command{d.batchVerb(), d.viewVerb(), d.frameVerb()})
	})
}

// desktopVerbs builds commands of which one runs, so their flags share one action.
type desktopVerbs struct {
	*app
	box func() (client.Box, error)

	action api.DesktopAction
	size   api.Resolution // at which the user sees the screen
	settle bool
	output string // for a screenshot
}

// desktopVerb is a command that makes one action.
type desktopVerb struct {
	use, short  string
	kind        api.DesktopVerb
	least, most int
	// read fills in the action from the arguments.
	read func(args []string) error
	// show prints the result. Without it only --json does.
	show func(api.DesktopResult) error
}

func (d *desktopVerbs) command(verb desktopVerb, flags ...func(*cobra.Command)) *cobra.Command {
	cmd := &cobra.Command{Use: verb.use, Short: verb.short, Args: takes(verb.least, verb.most)}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if d.action.Type = verb.kind; verb.read != nil {
			if err := verb.read(unshielded(args)); err != nil {
				return err
			}
		}
		reply, err := d.run(cmd.Context())
		switch {
		case err != nil:
			return err
		case verb.show != nil:
			return verb.show(reply.Results[0])
		}
		return d.print(struct {
			api.Acted
			api.DesktopResult
		}{reply.Acted, reply.Results[0]}, nil)
	}
	for _, add := range flags {
		add(cmd)
	}
	return cmd
}

// run sends the action, with the settle and the screenshot that are to follow it.
func (d *desktopVerbs) run(ctx context.Context) (api.DesktopReply, error) {
	actions := []api.DesktopAction{d.action}
	if d.settle {
		actions = append(actions, api.DesktopAction{Type: api.DesktopSettle})
	}
	if d.output != "" && d.action.Type != api.DesktopScreenshot {
		actions = append(actions, api.DesktopAction{Type: api.DesktopScreenshot, Shot: api.Shot{Format: pictureFormat(d.output)}})
	}
	reply, err := d.send(ctx, actions)
	if err == nil && d.output != "" {
		err = d.savePicture(d.output, reply.Results[len(actions)-1].Picture)
	}
	return reply, err
}

func (d *desktopVerbs) send(ctx context.Context, actions []api.DesktopAction) (reply api.DesktopReply, err error) {
	box, err := d.box()
	if err == nil && d.output != "" && d.output != "-" {
		_, err = newWholeFile(d.output) // before anything is done
	}
	if err == nil {
		reply, err = box.Desktop().At(d.size).Do(ctx, actions...)
	}
	if err == nil && len(reply.Results) != len(actions) {
		err = api.Errorf(api.Internal, "the daemon sent %d results for %d actions", len(reply.Results), len(actions))
	}
	d.reportDenials(reply.Denials)
	if slices.ContainsFunc(reply.Results, func(r api.DesktopResult) bool { return r.Restless }) {
		d.notef("warning: the screen was still changing")
	}
	return reply, err
}

func resolutionFlag(into *api.Resolution) parsed {
	return parsed{"WxH", func(text string) error { return into.UnmarshalText([]byte(text)) }}
}

func (d *desktopVerbs) sized(cmd *cobra.Command) {
	cmd.Flags().Var(resolutionFlag(&d.size), "size", "coordinates are in a screen of this size")
}

func (d *desktopVerbs) then(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&d.settle, "settle", false, "then wait until the screen is still")
	cmd.Flags().VarP(oneFile(&d.output), "output", "o", "then save a screenshot")
	d.sized(cmd)
}

func (d *desktopVerbs) timed(cmd *cobra.Command) {
	cmd.Flags().Var(timeLimit(&d.action.Timeout), "timeout", "the longest to wait")
}

func (d *desktopVerbs) inRegion(cmd *cobra.Command) {
	cmd.Flags().Var(parsed{"X,Y,W,H", func(text string) error {
		region, err := api.ParseRect(text)
		d.action.Region = &region
		return err
	}}, "region", "only this part of the screen")
}

func (d *desktopVerbs) inWindow(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.action.Window, "window", "", "only this `WINDOW`")
}

func (d *desktopVerbs) batchVerb() *cobra.Command {
	cmd := &cobra.Command{
		Use: "batch [FILE]", Short: "Carry out a JSON list of actions as one step, and print the results", Args: takes(0, 1),
		Example: `  echo '[{"type":"click","x":5,"y":9},{"type":"settle"},{"type":"tree"}]' | fumehood desktop gui batch`,
		RunE: func(cmd *cobra.Command, args []string) error {
			batch := api.DesktopBatch{Size: d.size}
			if err := readBatch(d.app, args, &batch, &batch.Actions); err != nil {
				return err
			}
			d.size = batch.Size
			reply, err := d.send(cmd.Context(), batch.Actions)
			if err != nil {
				return err
			}
			return d.printJSON(reply)
		},
	}
	d.sized(cmd)
	return cmd
}

// describeDesktop words an action for the timeline.
func describeDesktop(a api.DesktopAction) string {
	words := []string{string(a.Type), a.Button, a.Ref, a.Window, a.Keys, shellWords(a.Argv)}
	if a.X != nil && a.Y != nil {
		words = append(words, fmt.Sprintf("%d,%d", *a.X, *a.Y))
	}
	if a.Type == api.DesktopScroll {
		words = append(words, fmt.Sprintf("by %d,%d", a.DX, a.DY))
	}
	for _, point := range a.Path {
		words = append(words, fmt.Sprintf("%d,%d", point.X, point.Y))
	}
	if !a.Size.IsZero() {
		words = append(words, a.Size.String())
	}
	if a.Text != "" {
		words = append(words, strconv.Quote(a.Text))
	}
	return joinWords(words)
}

func joinWords(words []string) string {
	return strings.Join(slices.DeleteFunc(words, func(word string) bool { return word == "" }), " ")
}
