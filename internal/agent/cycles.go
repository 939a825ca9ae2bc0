package agent

import (
	"encoding/json"
	"hash/fnv"
	"slices"

	"github.com/fumehood/fumehood/internal/agent/model"
)

const (
	longestCycle = 4 // steps
	rounds       = 3
	fewestSteps  = 5 // a model may well wait or scroll a few times
)

// cycles notices a model that does the same things again and again, to no effect.
type cycles struct {
	steps  []trace
	warned bool
}

type trace struct {
	deed   uint64 // the call and its result's text
	screen string
}

func (c *cycles) add(call *model.Call, result *model.Result) {
	var what any = call.Args
	if call.Computer != nil { // the arguments may have the model's comments in them
		what = call.Computer
	}
	hash := fnv.New64a()
	_ = json.NewEncoder(hash).Encode([]any{call.Name, what, result.Text}) // they came from JSON
	step := trace{deed: hash.Sum64()}
	if result.Picture != nil {
		step.screen = result.Picture.ID
	}
	c.steps = append(c.steps[max(0, len(c.steps)+1-longestCycle*rounds):], step)
}

// length returns that of the cycle that the latest steps are in, or 0.
func (c *cycles) length() int {
	for length := 1; length <= longestCycle; length++ {
		count := max(length*rounds, fewestSteps)
		if count > len(c.steps) {
			break
		}
		latest, screens := c.steps[len(c.steps)-count:], map[string]bool{}
		for _, step := range latest {
			screens[step.screen] = true
		}
		delete(screens, "")
		const withAndWithoutCaret = 2
		if len(screens) <= withAndWithoutCaret && slices.EqualFunc(latest[length:], latest[:count-length], func(a, b trace) bool { return a.deed == b.deed }) {
			return length
		}
	}
	return 0
}
