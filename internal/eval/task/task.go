// Package task reads the tasks of an evaluation. Each is a folder with a task.yaml.
package task

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/fumehood/fumehood/api"
)

// What a task's folder holds.
const (
	Version  = 1
	FileName = "task.yaml"
	// CheckFolder has the checker's own files, which the agent's sandbox never gets.
	CheckFolder = "check"
)

// The observations that need no command.
const (
	Answer   = "answer"   // the agent's last words
	Requests = "requests" // the HTTP requests, as the daemon saw them
)

const (
	defaultTimeout      = 10 * time.Minute
	defaultCheckTimeout = time.Minute
)

// Task is something to do, and how to tell that it was done.
type Task struct {
	Version     int                   `yaml:"version"`
	Source      string                `yaml:"source,omitempty"` // whom to credit
	Instruction string                `yaml:"instruction"`
	Timeout     AsInAPI[api.Duration] `yaml:"timeout,omitempty"`
	Sandbox     Sandbox               `yaml:"sandbox,omitempty"`
	Setup       []Step                `yaml:"setup,omitempty"`
	Check       Check                 `yaml:"check"`
	Solution    []Step                `yaml:"solution,omitempty"`

	Name   string     `yaml:"-"` // its folder, from the top of the tasks
	Digest string     `yaml:"-"` // of its file, and of all that this names
	Mocks  []api.Rule `yaml:"-"` // that serve its sites
	dir    string
}

// Sandbox is what a task may ask of its own. Tasks come from anywhere, so mounts,
// secrets and the real network are for the operator alone to give.
type Sandbox struct {
	Image      string            `yaml:"image,omitempty"`
	Desktop    bool              `yaml:"desktop,omitempty"`
	Resolution api.Resolution    `yaml:"resolution,omitempty"`
	Env        map[string]string `yaml:"env,omitempty"`
	Sites      map[string]string `yaml:"sites,omitempty"`  // for a host, the folder of its pages
	Replay     string            `yaml:"replay,omitempty"` // a HAR file
}

// Check says what to take from the agent's sandbox, and how a fresh one judges that.
type Check struct {
	Prepare []Step                `yaml:"prepare,omitempty"`
	Observe map[string]string     `yaml:"observe,omitempty"` // scripts, by the name of their output
	Collect []string              `yaml:"collect,omitempty"`
	Run     string                `yaml:"run"`
	Timeout AsInAPI[api.Duration] `yaml:"timeout,omitempty"`
}

// Exposed reports whether a part of the check runs in the agent's sandbox, where
// root can see it and forge its output.
func (c Check) Exposed() bool { return len(c.Prepare) > 0 || len(c.Observe) > 0 }

// Step is one thing that a set-up or a solution does.
type Step struct {
	Run   string `yaml:"run,omitempty"`   // a script, which must succeed
	Start string `yaml:"start,omitempty"` // one that goes on in the background
	Copy  string `yaml:"copy,omitempty"`  // a file of the task's, or what a folder holds
	To    string `yaml:"to,omitempty"`
	User  string `yaml:"user,omitempty"`

	Launch  []string                    `yaml:"launch,omitempty,flow"`
	Click   string                      `yaml:"click,omitempty"` // an element's name in the desktop's tree
	Type    string                      `yaml:"type,omitempty"`
	Key     string                      `yaml:"key,omitempty"`
	Desktop *AsInAPI[api.DesktopAction] `yaml:"desktop,omitempty"`

	Open    string                      `yaml:"open,omitempty"`
	Browser *AsInAPI[api.BrowserAction] `yaml:"browser,omitempty"`
}

// String is the step on one line, as it could be written.
func (s Step) String() string {
	var node yaml.Node
	_ = node.Encode(s) // it came from YAML
	node.Style = yaml.FlowStyle
	text, _ := yaml.Marshal(&node)
	return string(bytes.TrimSpace(text))
}

// Path returns where one of the task's files is on this machine.
func (t *Task) Path(name string) string { return filepath.Join(t.dir, filepath.FromSlash(name)) }

// AsInAPI is a value that is written with the keys and units that it has in JSON.
type AsInAPI[T any] struct{ Value T }

// UnmarshalYAML implements [yaml.Unmarshaler].
func (a *AsInAPI[T]) UnmarshalYAML(node *yaml.Node) error {
	var plain any
	if err := node.Decode(&plain); err != nil {
		return err
	}
	text, err := json.Marshal(plain)
	if err == nil {
		strict := json.NewDecoder(bytes.NewReader(text))
		strict.DisallowUnknownFields()
		err = strict.Decode(&a.Value)
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", node.Line, err)
	}
	return nil
}

// MarshalYAML implements [yaml.Marshaler].
func (a AsInAPI[T]) MarshalYAML() (plain any, err error) {
	text, err := json.Marshal(a.Value)
	if err == nil {
		err = json.Unmarshal(text, &plain)
	}
	return plain, err
}
