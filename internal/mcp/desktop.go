package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/fumehood/fumehood/api"
)

// largestView bounds what a model sees. Vendors shrink a larger picture without
// a word, and its coordinates would then miss.
var largestView = api.Resolution{Width: 1280, Height: 800}

const longestWait = 60 // seconds

type screenshotArgs struct {
	Region []int `json:"region,omitempty" jsonschema:"[x, y, width, height] of a part to enlarge."`
}

type desktopArgs struct {
	Action  api.DesktopVerb `json:"action"`
	X       *int            `json:"x,omitempty" jsonschema:"With y: where to click, move or scroll, or where a drag starts."`
	Y       *int            `json:"y,omitempty"`
	Ref     string          `json:"ref,omitempty" jsonschema:"In place of x and y: an element of the tree, such as e12."`
	To      []int           `json:"to,omitempty" jsonschema:"For drag: [x, y] of where it ends."`
	Button  string          `json:"button,omitempty" jsonschema:"For click and drag: left (the default), middle or right."`
	Count   int             `json:"count,omitempty" jsonschema:"For click and key: how many times; 2 is a double click."`
	DX      int             `json:"dx,omitempty" jsonschema:"For scroll: clicks of the wheel to the right; left is negative."`
	DY      int             `json:"dy,omitempty" jsonschema:"For scroll: clicks of the wheel down; up is negative."`
	Text    string          `json:"text,omitempty" jsonschema:"For type: any text. A new line is Enter."`
	Keys    string          `json:"keys,omitempty" jsonschema:"For key: a chord such as Enter or ctrl+s. With the mouse: keys to hold meanwhile."`
	Argv    []string        `json:"argv,omitempty" jsonschema:"For launch: a program that opens a window, and its arguments."`
	Window  string          `json:"window,omitempty" jsonschema:"For focus, close_window and tree: a window's id, or a part of its title."`
	Seconds float64         `json:"seconds,omitempty" jsonschema:"For wait: at most 60."`
	From    int             `json:"from_line,omitempty" jsonschema:"For tree: the first line to show, if it is long."`
}

func (desktopArgs) actions() []any {
	return []any{"click", "move", "drag", "scroll", "type", "key", "wait", "launch", "windows", "focus", "close_window", "tree"}
}

// action leaves it to the daemon to refuse a field that the verb does not take.
func (a desktopArgs) action() (api.DesktopAction, error) {
	action := api.DesktopAction{
		Type: a.Action, X: a.X, Y: a.Y, Ref: a.Ref, Button: a.Button, Count: a.Count, DX: a.DX, DY: a.DY,
		Text: a.Text, Keys: a.Keys, Argv: a.Argv, Window: a.Window, Duration: api.Duration(a.Seconds * float64(time.Second)),
	}
	switch {
	case a.Seconds < 0 || a.Seconds > longestWait:
		return action, api.Errorf(api.Invalid, "seconds is from 0 to %d", longestWait)
	case a.Action != api.DesktopDrag && a.To == nil:
	case a.Action != api.DesktopDrag || a.X == nil || a.Y == nil || len(a.To) != 2:
		return action, api.Errorf(api.Invalid, "drag, and only drag, goes from x and y to the [x, y] in to")
	default:
		action.X, action.Y, action.Path = nil, nil, []api.Point{{X: *a.X, Y: *a.Y}, {X: a.To[0], Y: a.To[1]}}
	}
	return action, nil
}

func (c *call) screenshot(ctx context.Context, args screenshotArgs) error {
	shot := api.DesktopAction{Type: api.DesktopScreenshot}
	if r := args.Region; r != nil {
		if len(r) != 4 || min(r[2], r[3]) < 1 {
			return api.Errorf(api.Invalid, "a region is [x, y, width, height]")
		}
		shot.Region = &api.Rect{X: r[0], Y: r[1], Width: r[2], Height: r[3]}
		shot.Size = fit(api.Resolution{Width: r[2], Height: r[3]}, c.view())
	}
	return c.onDesktop(ctx, 0, shot)
}

func (c *call) desktop(ctx context.Context, args desktopArgs) error {
	action, err := args.action()
	if err != nil {
		return err
	}
	if action.Type == api.DesktopWindows || action.Type == api.DesktopTree {
		return c.onDesktop(ctx, args.From, action)
	}
	return c.onDesktop(ctx, 0, action, api.DesktopAction{Type: api.DesktopSettle}, api.DesktopAction{Type: api.DesktopScreenshot})
}

// onDesktop carries out actions as one step, and tells of the result of the last.
func (c *call) onDesktop(ctx context.Context, fromLine int, actions ...api.DesktopAction) error {
	if !c.info.Desktop {
		return api.Errorf(api.Unsupported, "the sandbox has no desktop").WithHint("its operator can choose an image that has one, with --image desktop")
	}
	reply, err := c.box.Desktop().At(c.view()).Do(ctx, actions...)
	if err != nil {
		return err
	}
	c.denials = reply.Denials
	switch last := reply.Results[len(actions)-1]; {
	case last.Picture != nil:
		c.say(fmt.Sprintf("[The screen is %s.]", c.view()))
		_, err = c.show(last.Picture.Data)
	case actions[0].Type == api.DesktopWindows:
		c.sayLines(windowLines(last.Windows)...)
	default:
		c.sayPage("tree", last.Text, fromLine, last.Partial)
	}
	return err
}

func (c *call) sayPage(what, text string, fromLine int, partial bool) {
	if c.say(c.kit.Page(what, text, fromLine)); partial {
		c.say(fmt.Sprintf("[The %s is too large to be read to its end.]", what))
	}
}

func windowLines(windows []api.Window) []string {
	lines := []string{fmt.Sprintf("[Windows, topmost first: %d.]", len(windows))}
	for _, w := range windows {
		line := fmt.Sprintf("%s %q of %s, %dx%d at %d,%d", w.ID, w.Title, w.Class, w.Width, w.Height, w.X, w.Y)
		if w.Focused {
			line += " (focused)"
		} else if w.Minimized {
			line += " (minimized)"
		}
		lines = append(lines, line)
	}
	return lines
}

// view is the size at which the model sees the screen.
func (c *call) view() api.Resolution {
	if screen := c.info.Resolution; screen.Width <= largestView.Width && screen.Height <= largestView.Height {
		return screen
	}
	return fit(c.info.Resolution, largestView)
}

// fit returns the largest size of one shape that a frame holds.
func fit(shape, frame api.Resolution) api.Resolution {
	scale := min(float64(frame.Width)/float64(shape.Width), float64(frame.Height)/float64(shape.Height))
	return api.Resolution{Width: max(1, int(scale*float64(shape.Width)+0.5)), Height: max(1, int(scale*float64(shape.Height)+0.5))}
}
