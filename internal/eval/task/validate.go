package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

func (t *Task) validate() error {
	switch {
	case strings.TrimSpace(t.Instruction) == "":
		return invalid("it has no instruction")
	case strings.TrimSpace(t.Check.Run) == "":
		return invalid("its check has no run").WithHint("give a script that exits with 0 if the task was done")
	}
	for _, name := range t.Check.Collect {
		if clean := strings.TrimPrefix(path.Clean(name), "/"); name == "" || !fs.ValidPath(clean) || strings.ContainsAny(name, "*?") || name[0] == '~' {
			return invalid("collect takes the paths of files and folders, and not %.80q", name).WithHint("write it with no '..', '~' or pattern")
		}
	}
	for name := range t.Check.Observe {
		if !fs.ValidPath(name) || strings.Contains(name, "/") || name == "." || name == Answer || name == Requests {
			return invalid("%.80q cannot name an observation", name).WithHint("use a file's name other than %s and %s", Answer, Requests)
		}
	}
	for _, folder := range t.Sandbox.Sites {
		if err := t.validateGiven(folder); err != nil {
			return fmt.Errorf("sites: %w", err)
		}
	}
	if t.Sandbox.Replay != "" {
		if err := t.validateGiven(t.Sandbox.Replay); err != nil {
			return fmt.Errorf("replay: %w", err)
		}
	}
	return cmp.Or(t.validateSteps("setup", t.Setup), t.validateSteps("prepare", t.Check.Prepare), t.validateSteps("solution", t.Solution))
}

func (t *Task) validateSteps(part string, steps []Step) error {
	for i, step := range steps {
		if err := t.validateStep(step); err != nil {
			return fmt.Errorf("step %d of %s: %w", i+1, part, err)
		}
	}
	return nil
}

func (t *Task) validateStep(s Step) error {
	inShell := count(s.Run != "", s.Start != "", s.Copy != "")
	onDesktop := count(len(s.Launch) > 0, s.Click != "", s.Type != "", s.Key != "", s.Desktop != nil)
	switch {
	case inShell+onDesktop+count(s.Open != "", s.Browser != nil) != 1:
		return invalid("a step does exactly one thing").WithHint("choose from run, start, copy, launch, click, type, key, desktop, open and browser")
	case s.To != "" && s.Copy == "":
		return invalid("to goes with copy")
	case s.User != "" && inShell == 0:
		return invalid("user goes with run, start and copy")
	case onDesktop > 0 && !t.Sandbox.Desktop && t.Sandbox.Resolution.IsZero():
		return invalid("it needs a desktop").WithHint("add: sandbox: {desktop: true}")
	case s.Copy != "":
		return t.validateGiven(s.Copy)
	}
	return nil
}

// validateGiven checks a file or a folder that the agent's sandbox gets. It must
// be the task's own, and tell nothing of the checker or the solution.
func (t *Task) validateGiven(name string) error {
	resolved, err := filepath.EvalSymlinks(t.Path(name))
	if err != nil || path.IsAbs(name) {
		return invalid("the task's folder has no %.200q", name)
	}
	within, err := filepath.Rel(t.dir, resolved)
	if err != nil || !filepath.IsLocal(within) {
		return invalid("%.200q leads out of the task's folder", name)
	}
	first, _, _ := strings.Cut(filepath.ToSlash(within), "/")
	if first == "." || strings.EqualFold(first, FileName) || strings.EqualFold(first, CheckFolder) {
		return invalid("%.200q would show the checker to the agent", name).WithHint("keep what the agent gets in a folder of its own, such as files")
	}
	return nil
}

func count(conditions ...bool) (n int) {
	for _, holds := range conditions {
		if holds {
			n++
		}
	}
	return n
}
