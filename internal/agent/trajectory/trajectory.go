// Package trajectory is the story of a task or of a sandbox, for people and programs to read.
package trajectory

import (
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
)

// Kind is what an entry tells of.
type Kind string

// The kinds of entry.
const (
	Prompt Kind = "prompt" // the user's words
	Note   Kind = "note"   // the loop's words to the model
	Reply  Kind = "reply"
	Step   Kind = "step" // an action and its result
	End    Kind = "end"
)

// Entry is one line of a trajectory.
type Entry struct {
	Kind       Kind      `json:"kind"`
	At         time.Time `json:"at"`
	Step       int       `json:"step,omitempty"` // from 1
	DurationMS float64   `json:"duration_ms,omitempty"`
	Text       string    `json:"text,omitempty"` // the words, or a step's output
	Thought    string    `json:"thought,omitempty"`

	Tool     string              `json:"tool,omitempty"`
	Input    string              `json:"input,omitempty"` // of a tool other than the desktop and the browser
	Desktop  []api.DesktopAction `json:"desktop,omitempty"`
	Browser  []api.BrowserAction `json:"browser,omitempty"`
	View     api.Resolution      `json:"view,omitzero"` // that the coordinates are in, if not the picture's
	Failed   bool                `json:"failed,omitempty"`
	Denials  []api.Denial        `json:"denials,omitempty"`
	Changes  []api.Change        `json:"changes,omitempty"`
	Requests []api.NetworkEvent  `json:"requests,omitempty"`
	Picture  string              `json:"picture,omitempty"` // the id of the screen after it
	Detail   bool                `json:"detail,omitempty"`  // the picture is of a part of the screen, or of a page
	Snapshot string              `json:"snapshot,omitempty"`
	Span     Span                `json:"-"`

	Usage *model.Usage `json:"usage,omitempty"`
	Cost  *float64     `json:"cost,omitempty"` // in dollars, if the model has a price
}

// Span is the steps of a sandbox's timeline that one of a task's became.
type Span struct {
	Sandbox        string
	After, Through int
}

// Trajectory is all of one.
type Trajectory struct {
	Title   string
	Facts   [][2]string // such as the model and the outcome
	Entries []Entry
	// Load returns a PNG or a JPEG. One that is no longer kept is [api.NotFound].
	Load func(picture string) ([]byte, error)
}
