package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

func (d *desktopVerbs) mouseVerbs() []*cobra.Command {
	button := func(cmd *cobra.Command) {
		cmd.Flags().StringVar(&d.action.Button, "button", "", "`BUTTON`: left, middle, right, back or forward (default left)")
	}
	holding := func(cmd *cobra.Command) {
		cmd.Flags().StringVar(&d.action.Keys, "hold", "", "hold `CHORD` meanwhile, such as ctrl")
	}
	counted := func(cmd *cobra.Command) {
		cmd.Flags().Var(countLimit(&d.action.Count), "count", "2 for a double click, 3 for a triple")
	}
	return []*cobra.Command{
		d.command(desktopVerb{use: "click [X Y | REF]", short: "Click", kind: api.DesktopClick, most: 2, read: d.readPlace}, button, counted, holding, d.then),
		d.command(desktopVerb{use: "move X Y | REF", short: "Move the pointer", kind: api.DesktopMove, least: 1, most: 2, read: d.readPlace}, holding, d.then),
		d.command(desktopVerb{use: "mouse-down [X Y | REF]", short: "Press a button and keep it down", kind: api.DesktopMouseDown, most: 2, read: d.readPlace}, button, d.then),
		d.command(desktopVerb{use: "mouse-up [X Y | REF]", short: "Release a button", kind: api.DesktopMouseUp, most: 2, read: d.readPlace}, button, d.then),
		d.command(desktopVerb{use: "drag X1 Y1 X2 Y2 [X Y]...", short: "Drag along a path", kind: api.DesktopDrag, least: 4, most: many, read: d.readPath}, button, holding, d.then),
		d.command(desktopVerb{use: "scroll DX DY [X Y | REF]", short: "Turn the wheel by clicks, to the right and down", kind: api.DesktopScroll, least: 2, most: 4, read: d.readScroll}, holding, d.then),
	}
}

func (d *desktopVerbs) readPlace(args []string) error {
	numbers, err := parseWholeNumbers(args)
	switch {
	case len(args) == 1 && err != nil:
		d.action.Ref = args[0]
		return nil //nolint:nilerr // what is no number is a reference
	case len(args) == 1:
		return api.Errorf(api.Invalid, "a place is X and Y, and %s is only one number", args[0])
	case len(numbers) == 2:
		d.action.X, d.action.Y = &numbers[0], &numbers[1]
	}
	return err
}

func (d *desktopVerbs) readPath(args []string) error {
	if len(args)%2 != 0 {
		return api.Errorf(api.Invalid, "the path's last point has no Y")
	}
	numbers, err := parseWholeNumbers(args)
	for pair := range slices.Chunk(numbers, 2) {
		d.action.Path = append(d.action.Path, api.Point{X: pair[0], Y: pair[1]})
	}
	return err
}

func (d *desktopVerbs) readScroll(args []string) error {
	clicks, err := parseWholeNumbers(args[:2])
	if err != nil {
		return err
	}
	d.action.DX, d.action.DY = clicks[0], clicks[1]
	return d.readPlace(args[2:])
}

func (d *desktopVerbs) keyboardVerbs() []*cobra.Command {
	chord := func(args []string) error {
		d.action.Keys = args[0]
		return nil
	}
	return []*cobra.Command{
		d.command(desktopVerb{use: "type [-- TEXT]", short: "Type any text, or standard input", kind: api.DesktopType, most: many, read: d.readText},
			d.then, func(cmd *cobra.Command) {
				cmd.Flags().Var(timeLimit(&d.action.Delay), "delay", "between characters, such as 20ms")
			}),
		d.command(desktopVerb{use: "key CHORD", short: "Press a key or a chord, such as Enter or ctrl+s", kind: api.DesktopKey, least: 1, most: 1, read: chord},
			d.then, func(cmd *cobra.Command) {
				cmd.Flags().Var(countLimit(&d.action.Count), "count", "press it this many times")
				cmd.Flags().Var(timeLimit(&d.action.Duration), "hold", "keep it down this long")
			}),
		d.command(desktopVerb{use: "key-down CHORD", short: "Press keys and keep them down", kind: api.DesktopKeyDown, least: 1, most: 1, read: chord}, d.then),
		d.command(desktopVerb{use: "key-up CHORD", short: "Release keys", kind: api.DesktopKeyUp, least: 1, most: 1, read: chord}, d.then),
		d.command(desktopVerb{use: "release", short: "Release every key and button", kind: api.DesktopRelease}),
		d.command(desktopVerb{use: "get-clipboard", short: "Print the clipboard's text", kind: api.DesktopGetClipboard,
			show: func(r api.DesktopResult) error { return d.print(r.Text, func() error { return d.printText(r.Text) }) },
		}),
		d.command(desktopVerb{use: "set-clipboard [-- TEXT]", short: "Put text, or standard input, on the clipboard", kind: api.DesktopSetClipboard, most: many, read: d.readText}),
	}
}
