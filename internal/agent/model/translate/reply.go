package translate

import (
	"encoding/json"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
)

// Call returns a call whose Args are JSON whatever the model wrote, since they get stored.
func Call(id, name string, args []byte) model.Call {
	call := model.Call{ID: id, Name: name, Args: args}
	if strings.TrimSpace(string(args)) == "" || string(args) == "null" {
		call.Args = []byte("{}")
	} else if call.Mistake = ReadArgs(args, api.Resolution{}).Mistake(); call.Mistake != "" {
		call.Args, _ = json.Marshal(string(args)) // a string always can be
	}
	return call
}

// Use makes call a use of the desktop. After a mistake it does nothing, but is
// still one: its result has the screen, and the rest of its turn is skipped.
func (a *Args) Use(call *model.Call, computer model.Computer) {
	if call.Mistake = a.mistake; a.mistake != "" {
		computer = model.Computer{}
	}
	call.Computer = &computer
}

// Desktop is a use of the desktop that is just these actions.
func Desktop(actions ...api.DesktopAction) model.Computer { return model.Computer{Desktop: actions} }

// Finish gives a reply its raw form, unless it is an unusual one or says nothing.
// Then it loses its calls, of which the last may be half written.
func Finish(reply *model.Reply, raw any) (_ *model.Reply, err error) {
	reply.Text, reply.Thought = strings.TrimSpace(reply.Text), strings.TrimSpace(reply.Thought)
	if reply.Stop == "" && reply.Text == "" && len(reply.Calls) == 0 {
		reply.Stop = model.Garbled
	}
	if reply.Stop != "" {
		reply.Calls = nil
		return reply, nil
	}
	reply.Raw, err = json.Marshal(raw)
	return reply, err
}
