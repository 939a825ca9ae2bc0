package openai

import (
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// readAction returns none for a screenshot, which follows every call anyway.
func readAction(a *translate.Args) []api.DesktopAction {
	action := api.DesktopAction{Keys: translate.Optional(a, a.Chord, "keys", "")} // with the mouse, they are held
	switch name := a.Text("type"); name {
	case "screenshot":
		return nil
	case "click":
		if action.Type, action.Button = api.DesktopClick, translate.Optional(a, a.Text, "button", ""); action.Button == "wheel" {
			action.Button = "middle"
		}
		action = translate.At(a.Point("x", "y"), action)
	case "double_click":
		action.Type, action.Count = api.DesktopClick, 2
		action = translate.At(a.Point("x", "y"), action)
	case "move":
		action.Type = api.DesktopMove
		action = translate.At(a.Point("x", "y"), action)
	case "scroll":
		action.Type = api.DesktopScroll
		action.DX = translate.Clicks(translate.Optional(a, a.Number, "scroll_x", 0))
		action.DY = translate.Clicks(translate.Optional(a, a.Number, "scroll_y", 0))
		action = translate.At(a.Point("x", "y"), action)
	case "drag":
		action.Type, action.Path = api.DesktopDrag, path(a)
	case "keypress":
		action.Type, action.Keys = api.DesktopKey, a.Chord("keys")
	case "type":
		action = api.DesktopAction{Type: api.DesktopType, Text: a.Text("text")}
	case "wait":
		action = api.DesktopAction{Type: api.DesktopWait, Duration: api.Duration(time.Second)}
	default:
		a.Fail("there is no type %.40q", name)
	}
	return []api.DesktopAction{action}
}

func path(a *translate.Args) (points []api.Point) {
	var given []struct{ X, Y *float64 }
	a.Decode("path", "a list of {x, y}", &given)
	for _, p := range given {
		if p.X == nil || p.Y == nil {
			a.Fail("path must be a list of {x, y}")
			return nil
		}
		points = append(points, a.OnScreen(*p.X, *p.Y))
	}
	return points
}
