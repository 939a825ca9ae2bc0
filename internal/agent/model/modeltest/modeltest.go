// Package modeltest has a local server for each vendor's API. A test steers what
// it replies, and it rejects what the vendor is known to reject.
//
// The servers share no code with the translations or the SDKs, so that a mistake
// in one of those is not made on both sides.
package modeltest

import (
	"context"
	"net/http"
	"time"

	"github.com/fumehood/fumehood/api"
)

// Key is the one that the servers take.
const Key = "test-key-4f9c1e7a2b"

// Handler stands for the model. It may be called for several requests at once.
type Handler func(*Request) Reply

// Request is one that kept the vendor's rules, in the same form for all.
type Request struct {
	Context  context.Context // ends if the client leaves
	Header   http.Header
	Body     []byte
	Model    string
	System   string
	Tools    []string // the functions' names, and the type of the vendor's own tool
	Prompts  []string // the texts in the user's name
	Replies  int      // how many of the model's the history has
	Results  []Result
	Pictures []api.Resolution
}

// Result is what the model is told of a call.
type Result struct {
	Name, Text   string
	Failed       bool // where the vendor has a way to say so
	Acknowledged bool // its safety question
}

// Last returns the latest result, or the zero one.
func (r *Request) Last() Result {
	if len(r.Results) == 0 {
		return Result{}
	}
	return r.Results[len(r.Results)-1]
}

// Reply is what the model says, or with a Status an error in the vendor's form.
type Reply struct {
	Text, Thought string
	Calls         []Call
	Refused       bool
	CutShort      bool

	Status     int
	RetryAfter time.Duration
	Body       string // is sent as it is, in place of the rest
}

// Call names a function that the request declares, or else an action in the
// vendor's own words. OpenAI's batch is the name "computer" with its "actions".
type Call struct {
	Name    string
	Args    Args
	Confirm string // a safety question
}

// Args are a call's arguments.
type Args = map[string]any

// The tokens that each reply reports.
const (
	InputTokens  = 1000 // beside the cached ones
	CachedTokens = 200
	OutputTokens = 50
)

// Say is a reply that ends a task.
func Say(text string) Reply { return Reply{Text: text} }

// Do is a reply with one call.
func Do(name string, args Args) Reply { return Reply{Calls: []Call{{Name: name, Args: args}}} }

// Script goes by how many replies a history has, so that it serves any number of
// tasks, resumed and forked ones too. Past its end it says "Done."
func Script(replies ...Reply) Handler {
	return func(r *Request) Reply {
		if r.Replies < len(replies) {
			return replies[r.Replies]
		}
		return Say("Done.")
	}
}
