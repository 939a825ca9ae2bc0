package claude

import (
	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// atPointer are the actions that happen at a coordinate, or else where the pointer is.
var atPointer = map[string]api.DesktopAction{
	"left_click":      {Type: api.DesktopClick},
	"right_click":     {Type: api.DesktopClick, Button: "right"},
	"middle_click":    {Type: api.DesktopClick, Button: "middle"},
	"double_click":    {Type: api.DesktopClick, Count: 2},
	"triple_click":    {Type: api.DesktopClick, Count: 3},
	"left_mouse_down": {Type: api.DesktopMouseDown},
	"left_mouse_up":   {Type: api.DesktopMouseUp},
}

// readAction takes those of every version of the tool, since each only added to the last.
func readAction(name string, a *translate.Args) model.Computer {
	if action, is := atPointer[name]; is {
		if action.Type == api.DesktopClick {
			action.Keys = heldKeys(a)
		}
		return translate.Desktop(placed(a, action))
	}
	switch name {
	case "screenshot":
	case "zoom":
		region := numbers(a, "region", 4, "[x0, y0, x1, y1]")
		return model.Computer{Zoom: a.Region(region[0], region[1], region[2], region[3])}
	case "cursor_position":
		return translate.Desktop(api.DesktopAction{Type: api.DesktopScreen})
	case "mouse_move":
		return translate.Desktop(translate.At(point(a, "coordinate"), api.DesktopAction{Type: api.DesktopMove}))
	case "left_click_drag":
		end := point(a, "coordinate")
		if !a.Has("start_coordinate") { // the first version drags from the pointer
			return translate.Desktop(api.DesktopAction{Type: api.DesktopMouseDown}, translate.At(end, api.DesktopAction{Type: api.DesktopMouseUp}))
		}
		return translate.Desktop(api.DesktopAction{Type: api.DesktopDrag, Path: []api.Point{point(a, "start_coordinate"), end}, Keys: heldKeys(a)})
	case "scroll":
		scroll := a.Scroll("scroll_direction", a.Int("scroll_amount"))
		scroll.Keys = heldKeys(a)
		return translate.Desktop(placed(a, scroll))
	case "type":
		return translate.Desktop(api.DesktopAction{Type: api.DesktopType, Text: a.Text("text")})
	case "key":
		return translate.Desktop(api.DesktopAction{Type: api.DesktopKey, Keys: a.Chord("text"), Count: translate.Optional(a, a.Int, "repeat", 0)})
	case "hold_key":
		return translate.Desktop(api.DesktopAction{Type: api.DesktopKey, Keys: a.Chord("text"), Duration: a.Seconds("duration")})
	case "wait":
		return translate.Desktop(api.DesktopAction{Type: api.DesktopWait, Duration: a.Seconds("duration")})
	default:
		a.Fail("there is no action %.40q", name)
	}
	return model.Computer{}
}

func heldKeys(a *translate.Args) string {
	return translate.Optional(a, a.Chord, a.Either("text", "key"), "")
}

func placed(a *translate.Args, action api.DesktopAction) api.DesktopAction {
	if !a.Has("coordinate") {
		return action
	}
	return translate.At(point(a, "coordinate"), action)
}

func point(a *translate.Args, name string) api.Point {
	pair := numbers(a, name, 2, "[x, y]")
	return a.OnScreen(pair[0], pair[1])
}

// numbers always returns count of them.
func numbers(a *translate.Args, name string, count int, form string) (list []float64) {
	if a.Decode(name, form, &list); len(list) != count {
		a.Fail("%s must be %s", name, form)
		return make([]float64, count)
	}
	return list
}
