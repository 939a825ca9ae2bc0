package cli

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fumehood/fumehood/api"
)

func (d *desktopVerbs) windowVerbs() []*cobra.Command {
	window := func(args []string) error {
		d.action.Window = args[0]
		return nil
	}
	onWindow := func(name, short string, kind api.DesktopVerb, flags ...func(*cobra.Command)) *cobra.Command {
		return d.command(desktopVerb{use: name + " WINDOW", short: short, kind: kind, least: 1, most: 1, read: window}, append(flags, d.then)...)
	}
	return []*cobra.Command{
		d.command(desktopVerb{use: "windows", short: "List the windows, topmost first", kind: api.DesktopWindows, show: d.printWindows}, d.sized),
		d.command(desktopVerb{use: "launch -- CMD...", short: "Start a program, and print its window's id once that shows", kind: api.DesktopLaunch, least: 1, most: many,
			read: func(args []string) error { d.action.Argv = args; return nil },
			show: func(r api.DesktopResult) error { return d.printLine(r.Window, cmp.Or(r.Window, new(api.Window)).ID) },
		}, d.timed, d.then),
		onWindow("focus", "Raise a window and give it the keyboard", api.DesktopFocus),
		onWindow("maximize", "Make a window fill the screen", api.DesktopMaximizeWindow),
		onWindow("minimize", "Hide a window until it is focused", api.DesktopMinimizeWindow),
		onWindow("close", "Ask a window to close", api.DesktopCloseWindow, d.timed),
		d.command(desktopVerb{use: "move-window WINDOW X Y", short: "Move a window", kind: api.DesktopMoveWindow, least: 3, most: 3,
			read: func(args []string) error { return cmp.Or(window(args), d.readPlace(args[1:])) },
		}, d.then),
		d.command(desktopVerb{use: "resize-window WINDOW WxH", short: "Change a window's size", kind: api.DesktopResizeWindow, least: 2, most: 2,
			read: func(args []string) error { return cmp.Or(window(args), d.action.Size.UnmarshalText([]byte(args[1]))) },
		}, d.then),
	}
}

func (d *desktopVerbs) printWindows(r api.DesktopResult) error {
	return printList(d.app, r.Windows, []string{"ID", "CLASS", "X,Y,W,H", "STATE", "TITLE"}, func(w api.Window) []string {
		var states []string
		for i, holds := range []bool{w.Focused, w.Maximized, w.Minimized} {
			if holds {
				states = append(states, []string{"focused", "maximized", "minimized"}[i])
			}
		}
		return []string{w.ID, w.Class, w.String(), cmp.Or(strings.Join(states, ","), "-"), clipped(w.Title)}
	})
}
