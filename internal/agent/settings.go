// Package agent takes a task to its end in a sandbox: it asks a model, carries
// out what that calls for, and keeps a checkpoint of each thing as it happens.
// All that it does to a sandbox, it does through package client.
package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/pace"
	"github.com/fumehood/fumehood/internal/agent/tool"
)

// The sets of tools.
const (
	DesktopTools = "desktop"
	ShellTools   = "shell"
	FileTools    = "files"
	PersonTools  = "person"
)

// ToolSets lists them.
var ToolSets = []string{DesktopTools, ShellTools, FileTools, PersonTools}

// Settings are how a task is run. Zero asks for the default.
type Settings struct {
	Model    string       `json:"model"`
	Tools    []string     `json:"tools"`
	Confirm  []string     `json:"confirm,omitempty"` // sets whose every use that could change something waits for a person
	Budget   Budget       `json:"budget"`
	Rate     pace.Rate    `json:"rate"`
	MaxFile  api.Size     `json:"max_file"`
	Settle   api.Duration `json:"settle,omitempty"`
	Patience api.Duration `json:"patience,omitempty"` // for a person
	Prices   string       `json:"prices,omitempty"`   // the file, if not the shelf's
	URL      string       `json:"url,omitempty"`      // that the browser shows at first
	Mask     bool         `json:"mask,omitempty"`     // personal data and typed text, wherever the task is shown
}

// Budget is what a task may take in all. Only its steps have a default.
type Budget struct {
	Steps  int          `json:"steps"`
	Time   api.Duration `json:"time,omitempty"` // of running, without waits for a person
	Tokens int          `json:"tokens,omitempty"`
	Cost   float64      `json:"cost,omitempty"` // dollars
}

// Spent is what it has taken.
type Spent struct {
	Steps  int           `json:"steps"`
	Time   time.Duration `json:"-"`
	Tokens int64         `json:"tokens"`
	Cost   *float64      `json:"cost"` // nil if no reply had a price
}

var defaults = Settings{Tools: ToolSets, Budget: Budget{Steps: 100}, Rate: pace.Rate{Burst: 60, PerSecond: 1}, MaxFile: tool.DefaultMaxFile}

// over returns s, with what it leaves out taken from base.
func (s Settings) over(base Settings) Settings {
	if s.Tools == nil {
		s.Tools = base.Tools
	}
	if s.Confirm == nil {
		s.Confirm = base.Confirm
	}
	s.Model, s.MaxFile, s.Prices, s.URL = cmp.Or(s.Model, base.Model), cmp.Or(s.MaxFile, base.MaxFile), cmp.Or(s.Prices, base.Prices), cmp.Or(s.URL, base.URL)
	s.Settle, s.Patience, s.Mask = cmp.Or(s.Settle, base.Settle), cmp.Or(s.Patience, base.Patience), s.Mask || base.Mask
	s.Rate = pace.Rate{Burst: cmp.Or(s.Rate.Burst, base.Rate.Burst), PerSecond: cmp.Or(s.Rate.PerSecond, base.Rate.PerSecond)}
	s.Budget = Budget{
		Steps: cmp.Or(s.Budget.Steps, base.Budget.Steps), Time: cmp.Or(s.Budget.Time, base.Budget.Time),
		Tokens: cmp.Or(s.Budget.Tokens, base.Budget.Tokens), Cost: cmp.Or(s.Budget.Cost, base.Budget.Cost),
	}
	return s
}

func (s Settings) check() error {
	for _, set := range slices.Concat(s.Tools, s.Confirm) {
		if !slices.Contains(ToolSets, set) {
			return api.Errorf(api.Invalid, "there are no tools %.40q", set).WithHint("choose from %s", strings.Join(ToolSets, ", "))
		}
	}
	switch {
	case s.Model == "":
		return api.Errorf(api.Invalid, "the task has no model").WithHint("name one with --model")
	case len(s.Tools) == 0:
		return api.Errorf(api.Invalid, "the task has no tools")
	case !(s.Rate.PerSecond > 0) || !(s.Budget.Cost >= 0):
		return api.Errorf(api.Invalid, "the rate and the cost must be above zero")
	}
	return nil
}

func (s Settings) has(set string) bool { return slices.Contains(s.Tools, set) }

// exceeded says which part of the budget is used up, or is empty. Tokens and money
// stop only a further request, since what was paid for may as well be carried out.
func (b Budget) exceeded(spent Spent, asking bool) string {
	switch {
	case spent.Steps >= b.Steps:
		return fmt.Sprintf("it has taken its %d steps (--max-steps)", b.Steps)
	case b.Time > 0 && spent.Time >= time.Duration(b.Time):
		return fmt.Sprintf("it has run for its %s (--max-time)", b.Time)
	case asking && b.Tokens > 0 && spent.Tokens >= int64(b.Tokens):
		return fmt.Sprintf("it has used %d of its %d tokens (--max-tokens)", spent.Tokens, b.Tokens)
	case asking && b.Cost > 0 && spent.Cost != nil && *spent.Cost >= b.Cost:
		return fmt.Sprintf("it has cost $%.4f of its $%g (--max-cost)", *spent.Cost, b.Cost)
	}
	return ""
}
