package osworld

import (
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/eval/task"
)

const home = "/home/user"

// atHome makes the sandbox like OSWorld's machine, where all work starts in the home folder.
const atHome = `mkdir -p ~/Desktop ~/Documents ~/Downloads
cd /
sudo rmdir /workspace
sudo ln -s ` + home + ` /workspace
`

// conversion is a task in the making.
type conversion struct {
	task      task.Task
	criteria  criteria
	downloads map[string]string // URLs, by their names in the task's folder
	terminal  bool              // it has opened one
}

func convert(given file) (c *conversion, err error) {
	c = &conversion{downloads: map[string]string{}, task: task.Task{
		Version: task.Version, Source: "OSWorld (https://github.com/xlang-ai/OSWorld), task " + given.ID, Instruction: given.Instruction,
		Sandbox: task.Sandbox{Desktop: true, Resolution: api.Resolution{Width: 1920, Height: 1080}},
		Check:   task.Check{Observe: map[string]string{}, Run: "python3 judge.py"},
	}}
	if err := c.addCriteria(given); err != nil {
		return nil, fmt.Errorf("evaluator: %w", err)
	}
	setup, err := c.steps(given.Config)
	if err != nil {
		return nil, fmt.Errorf("config: %w", err)
	}
	c.task.Setup = append([]task.Step{{Run: atHome}}, setup...)
	if c.task.Check.Prepare, err = c.steps(given.Evaluator.Postconfig); err != nil {
		return nil, fmt.Errorf("postconfig: %w", err)
	}
	return c, nil
}

func (c *conversion) steps(actions []action) (steps []task.Step, err error) {
	for _, a := range actions {
		more, err := c.stepsOf(a)
		if err != nil {
			return nil, err
		}
		steps = append(steps, more...)
	}
	return steps, nil
}

func (c *conversion) stepsOf(a action) (steps []task.Step, err error) {
	var p struct {
		Command    command
		Until      map[string]any
		Seconds    float64
		WindowName string `json:"window_name"`
		Files      []struct{ URL, Path string }
	}
	if err := json.Unmarshal(a.Parameters, &p); err != nil {
		return nil, fmt.Errorf("the parameters of %.80q: %w", a.Type, err)
	}
	switch {
	case len(p.Until) > 0:
		return nil, errors.New("it repeats a command until something holds")
	case a.Type == "execute" || a.Type == "command":
		return c.execute(p.Command)
	case a.Type == "launch":
		program, _, _ := strings.Cut(string(p.Command), " ")
		present := fmt.Sprintf("command -v %s || { echo the image has no %[1]s; exit 127; }", quoted(program))
		return []task.Step{{Run: present}, {Start: string(p.Command)}}, p.Command.check()
	case a.Type == "sleep":
		return []task.Step{{Run: fmt.Sprintf("sleep %g", p.Seconds)}}, nil
	case a.Type == "activate_window" && p.WindowName == "Terminal" && c.terminal:
		return nil, nil // a new window has the focus
	case a.Type == "download":
		for _, f := range p.Files {
			steps = append(steps, task.Step{Copy: c.download("files", f.URL), To: absolute(f.Path)})
		}
		return steps, nil
	}
	return nil, fmt.Errorf("the step %.80q is not a plain command", a.Type)
}

// These are the two things that many tasks do with pyautogui: a click on the bare
// desktop, and the chord that opens a terminal.
var (
	warmUp       = regexp.MustCompile(`^python3? -c '(\s*(import pyautogui|import time|time\.sleep\([\d.]+\)|pyautogui\.click\(960, 540\)|` + terminalKeys + `);?)+\s*'$`)
	terminalKeys = `pyautogui\.hotkey\(\W+ctrl\W+alt\W+t[\\'"]+\)`
)

func (c *conversion) execute(script command) ([]task.Step, error) {
	if !warmUp.MatchString(string(script)) {
		// OSWorld minds no exit code. A missing program must still show, or the agent would be blamed.
		return []task.Step{{Run: fmt.Sprintf("sh -c %s || [ $? -ne 127 ]", quoted(string(script)))}}, script.check()
	}
	if !strings.Contains(string(script), "hotkey") {
		return nil, nil
	}
	c.terminal = true
	return []task.Step{{Launch: []string{"xterm"}}}, nil
}

// ofItsMachine finds what only OSWorld's own desktop has.
var ofItsMachine = regexp.MustCompile(`\b(pyautogui|gsettings|dconf|gnome-[a-z-]+|nautilus|pactl|pulseaudio|systemctl|timedatectl|loginctl|google-chrome)\b`)

func (c command) check() error {
	if strings.TrimSpace(string(c)) == "" {
		return errors.New("a command is empty")
	}
	if name := ofItsMachine.FindString(string(c)); name != "" {
		return fmt.Errorf("a command needs %s, of OSWorld's own machine", name)
	}
	return nil
}

// download returns the name that a file will have in the task's folder.
func (c *conversion) download(folder, url string) string {
	name := fmt.Sprintf("%s/%d", folder, len(c.downloads)+1)
	c.downloads[name] = url
	return name
}

func absolute(name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(home, strings.TrimPrefix(name, "~/"))
}
