package compatible

import (
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/translate"
)

// action is a function that uses the desktop.
type action struct {
	name, description string
	needs, takes      []parameter
	read              func(*translate.Args) model.Computer
}

type parameter struct{ name, kind, description string }

func pixels(names ...string) (all []parameter) {
	for _, name := range names {
		all = append(all, parameter{name, "integer", "In pixels."})
	}
	return all
}

var actions = []action{
	{
		name: "screenshot", description: "Look at the screen.",
		read: func(*translate.Args) model.Computer { return model.Computer{} },
	},
	{
		name: "click", description: "Click at a place on the screen.", needs: pixels("x", "y"),
		takes: []parameter{
			{"button", "string", "left (the default), middle or right."},
			{"count", "integer", "2 for a double click."},
			{"keys", "string", "Keys to hold meanwhile, such as shift."},
		},
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(translate.At(a.Point("x", "y"), api.DesktopAction{
				Type:   api.DesktopClick,
				Button: translate.Optional(a, a.Text, "button", ""),
				Count:  translate.Optional(a, a.Int, "count", 0),
				Keys:   translate.Optional(a, a.Chord, "keys", ""),
			}))
		},
	},
	{
		name: "move", description: "Move the pointer to a place on the screen.", needs: pixels("x", "y"),
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(translate.At(a.Point("x", "y"), api.DesktopAction{Type: api.DesktopMove}))
		},
	},
	{
		name: "drag", description: "Drag from one place on the screen to another.", needs: pixels("x", "y", "to_x", "to_y"),
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(api.DesktopAction{Type: api.DesktopDrag, Path: []api.Point{a.Point("x", "y"), a.Point("to_x", "to_y")}})
		},
	},
	{
		name: "scroll", description: "Scroll what is at a place on the screen.",
		needs: append(pixels("x", "y"), parameter{"direction", "string", "up, down, left or right."}),
		takes: []parameter{{"amount", "integer", "Clicks of the wheel; 3 by default."}},
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(translate.At(a.Point("x", "y"), a.Scroll("direction", translate.Optional(a, a.Int, "amount", 3))))
		},
	},
	{
		name: "type", description: "Type on the keyboard, into what has the focus.",
		needs: []parameter{{"text", "string", "A newline presses Enter."}},
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(api.DesktopAction{Type: api.DesktopType, Text: a.Text("text")})
		},
	},
	{
		name: "key", description: "Press a key, or several together.",
		needs: []parameter{{"keys", "string", "Such as Enter or ctrl+s."}},
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(api.DesktopAction{Type: api.DesktopKey, Keys: a.Chord("keys")})
		},
	},
	{
		name: "wait", description: "Wait, and look at the screen.",
		takes: []parameter{{"seconds", "number", "1 by default."}},
		read: func(a *translate.Args) model.Computer {
			return translate.Desktop(api.DesktopAction{Type: api.DesktopWait, Duration: translate.Optional(a, a.Seconds, "seconds", api.Duration(time.Second))})
		},
	},
	{
		name: "zoom", description: "Look closely at a part of the screen. Places are still those of the whole screen.",
		needs: pixels("left", "top", "right", "bottom"),
		read: func(a *translate.Args) model.Computer {
			return model.Computer{Zoom: a.Region(a.Number("left"), a.Number("top"), a.Number("right"), a.Number("bottom"))}
		},
	},
}

func (a action) function() model.Function {
	properties, required := map[string]any{}, []string{}
	for _, p := range slices.Concat(a.needs, a.takes) {
		properties[p.name] = map[string]any{"type": p.kind, "description": p.description}
	}
	for _, p := range a.needs {
		required = append(required, p.name)
	}
	return model.Function{Name: a.name, Description: a.description, Parameters: map[string]any{"type": "object", "properties": properties, "required": required}}
}

// readAction translates a call, if it is one of the desktop's.
func readAction(call *model.Call, view api.Resolution) {
	if i := slices.IndexFunc(actions, func(a action) bool { return a.name == call.Name }); i >= 0 && !view.IsZero() {
		args := translate.ReadArgs(call.Args, view)
		args.Use(call, actions[i].read(args))
	}
}
