package gemini

import (
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// grid is the steps along each side of the screen that places are given in.
const grid = 1000

// atPlace are the actions that take just x and y.
var atPlace = map[string]api.DesktopAction{
	"click":        {Type: api.DesktopClick},
	"double_click": {Type: api.DesktopClick, Count: 2},
	"triple_click": {Type: api.DesktopClick, Count: 3},
	"middle_click": {Type: api.DesktopClick, Button: "middle"},
	"right_click":  {Type: api.DesktopClick, Button: "right"},
	"move":         {Type: api.DesktopMove},
	"mouse_down":   {Type: api.DesktopMouseDown},
	"mouse_up":     {Type: api.DesktopMouseUp},
	"click_at":     {Type: api.DesktopClick},
	"hover_at":     {Type: api.DesktopMove},
}

// onKeys are those that take just a key or a chord.
var onKeys = map[string]api.DesktopVerb{
	"press_key": api.DesktopKey, "hotkey": api.DesktopKey, "key_combination": api.DesktopKey,
	"key_down": api.DesktopKeyDown, "key_up": api.DesktopKeyUp,
}

// inBrowser are those that take nothing, and are the browser's.
var inBrowser = map[string]api.BrowserAction{
	"open_web_browser": {Type: api.BrowserURL}, // which starts it
	"search":           {Type: api.BrowserOpen, URL: "https://www.google.com/"},
	"go_back":          {Type: api.BrowserBack},
	"go_forward":       {Type: api.BrowserForward},
}

// readAction takes the current actions and those of 2.5 from any model, since no
// name means two things. Where Google's documentation and its reference loop spell
// an argument differently, both do.
func readAction(name string, a *translate.Args) model.Computer {
	if action, is := inBrowser[name]; is {
		return model.Computer{Browser: []api.BrowserAction{action}}
	}
	if name == "navigate" {
		return model.Computer{Browser: []api.BrowserAction{{Type: api.BrowserOpen, URL: withScheme(a.Text("url"))}}}
	}
	return translate.Desktop(readInput(name, a)...)
}

func readInput(name string, a *translate.Args) []api.DesktopAction {
	if action, is := atPlace[name]; is {
		return []api.DesktopAction{translate.At(place(a, "x", "y"), action)}
	}
	if verb, is := onKeys[name]; is {
		return []api.DesktopAction{{Type: verb, Keys: a.Chord(a.Either("keys", "key"))}}
	}
	switch name {
	case "take_screenshot":
	case "type":
		return typing(a)
	case "type_text_at":
		actions := []api.DesktopAction{translate.At(place(a, "x", "y"), api.DesktopAction{Type: api.DesktopClick})}
		if translate.Optional(a, a.Bool, "clear_before_typing", true) {
			actions = append(actions, press("ctrl+a"), press("Delete"))
		}
		return append(actions, typing(a)...)
	case "scroll", "scroll_at":
		pixels := translate.Optional(a, a.Number, "magnitude_in_pixels", 300)
		if a.Has("magnitude") || name == "scroll_at" {
			pixels = translate.Optional(a, a.Number, "magnitude", 800) * extent(a) / grid
		}
		return []api.DesktopAction{translate.At(place(a, "x", "y"), a.Scroll("direction", translate.Clicks(pixels)))}
	case "scroll_document":
		if key, is := map[string]string{"up": "Page_Up", "down": "Page_Down"}[a.Text("direction")]; is {
			return []api.DesktopAction{press(key)}
		}
		middle := api.Point{X: a.View.Width / 2, Y: a.View.Height / 2}
		return []api.DesktopAction{translate.At(middle, a.Scroll("direction", translate.Clicks(extent(a)/2)))}
	case "drag_and_drop":
		return []api.DesktopAction{{Type: api.DesktopDrag, Path: []api.Point{
			place(a, a.Either("start_x", "x"), a.Either("start_y", "y")),
			place(a, a.Either("end_x", "destination_x"), a.Either("end_y", "destination_y")),
		}}}
	case "wait":
		return []api.DesktopAction{{Type: api.DesktopWait, Duration: translate.Optional(a, a.Seconds, "seconds", api.Duration(time.Second))}}
	case "wait_5_seconds":
		return []api.DesktopAction{{Type: api.DesktopWait, Duration: api.Duration(5 * time.Second)}}
	default:
		a.Fail("there is no action or function %.40q", name)
	}
	return nil
}

// typing presses Enter only when told to. Google's sources differ on the default
// of 2.5, and a form that was sent cannot be called back.
func typing(a *translate.Args) []api.DesktopAction {
	actions := []api.DesktopAction{{Type: api.DesktopType, Text: a.Text("text")}}
	if translate.Optional(a, a.Bool, "press_enter", false) {
		actions = append(actions, press("Enter"))
	}
	return actions
}

func press(keys string) api.DesktopAction { return api.DesktopAction{Type: api.DesktopKey, Keys: keys} }

// place takes 1000 for the far edge too, as the models write it.
func place(a *translate.Args, x, y string) api.Point {
	pixel := func(name string, side int) int {
		steps := a.Number(name)
		if steps < 0 || steps > grid {
			a.Fail("%s is %g, and must be from 0 to %d", name, steps, grid-1)
		}
		return min(int(steps*float64(side)/grid), side-1)
	}
	return api.Point{X: pixel(x, a.View.Width), Y: pixel(y, a.View.Height)}
}

// extent is the screen's along the direction of a scroll.
func extent(a *translate.Args) float64 {
	if direction := a.Text("direction"); direction == "left" || direction == "right" {
		return float64(a.View.Width)
	}
	return float64(a.View.Height)
}

func withScheme(url string) string {
	if url == "" || strings.Contains(url, "://") || strings.HasPrefix(url, "about:") {
		return url
	}
	return "https://" + url
}
