// Package osworld turns the task files of OSWorld, a benchmark by XLANG Lab
// (https://github.com/xlang-ai/OSWorld), into tasks of ours, as far as they are
// plain commands and comparisons of text.
package osworld

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/eval/task"
	"github.com/fumehood/fumehood/internal/textfile"
)

// State is what became of a file.
type State string

// The states.
const (
	Imported    State = "imported"
	Exposed     State = "exposed" // imported, with a check that runs in the agent's sandbox
	Unsupported State = "unsupported"
	Failed      State = "failed" // it could be imported, but a download or a write failed
)

// Entry is a file, by its path without ".json", which is also its task's name.
type Entry struct {
	Name   string `json:"name"`
	State  State  `json:"state"`
	Reason string `json:"reason,omitempty"`
}

// Fetch downloads a file that a task names.
type Fetch func(ctx context.Context, url string, to io.Writer) error

// Import writes a task into dir for each file at or beneath source that allows it.
// With no fetch, those that need downloads are unsupported. It replaces no task.
func Import(ctx context.Context, source, dir string, fetch Fetch) (entries []Entry, err error) {
	top, err := filepath.EvalSymlinks(source)
	if err != nil {
		return nil, api.Errorf(api.NotFound, "read the tasks: %v", err)
	}
	err = filepath.WalkDir(top, func(path string, found fs.DirEntry, err error) error {
		if err != nil || found.IsDir() || filepath.Ext(path) != ".json" {
			return err
		}
		name, _ := filepath.Rel(top, path)
		if name == "." {
			name = found.Name()
		}
		name = strings.TrimSuffix(name, ".json")
		state, err := importFile(ctx, path, filepath.Join(dir, name), fetch)
		entry := Entry{Name: filepath.ToSlash(name), State: state}
		if err != nil {
			entry.Reason = err.Error()
		} else if state == Exposed {
			entry.Reason = "its check runs commands in the agent's sandbox"
		}
		entries = append(entries, entry)
		return ctx.Err()
	})
	if err == nil && len(entries) == 0 {
		err = api.Errorf(api.NotFound, "there is no .json file in %s", source).WithHint("OSWorld keeps its tasks in evaluation_examples/examples")
	}
	return entries, err
}

func importFile(ctx context.Context, path, dir string, fetch Fetch) (State, error) {
	given, err := read(path)
	if err != nil {
		return Unsupported, err
	}
	c, err := convert(given)
	if err != nil {
		return Unsupported, err
	}
	if fetch == nil && len(c.downloads) > 0 {
		return Unsupported, fmt.Errorf("it needs %d download(s), which --download allows", len(c.downloads))
	}
	if err := c.write(ctx, dir, fetch); err != nil {
		return Failed, err
	}
	if c.task.Check.Exposed() {
		return Exposed, nil
	}
	return Imported, nil
}

func read(path string) (given file, err error) {
	data, err := textfile.Read(path)
	if err != nil {
		return given, err
	}
	text, err := textfile.Decode(data)
	if err := cmp.Or(err, json.Unmarshal([]byte(text), &given)); err != nil {
		return given, fmt.Errorf("it is not a task's JSON: %w", err)
	}
	if strings.TrimSpace(given.Instruction) == "" || len(given.Evaluator.Func) == 0 {
		return given, errors.New("it has no instruction, or no evaluator")
	}
	return given, nil
}

// write makes the task's folder whole, or not at all. One that is there is left as it is.
func (c *conversion) write(ctx context.Context, dir string, fetch Fetch) error {
	if _, err := os.Stat(filepath.Join(dir, task.FileName)); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".import-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	create := func(name string, fill func(io.Writer) error) error {
		path := filepath.Join(draft, filepath.FromSlash(name))
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		file, err := os.Create(path)
		if err != nil {
			return err
		}
		return errors.Join(fill(file), file.Close())
	}
	for name, url := range c.downloads {
		if err := create(name, func(to io.Writer) error { return fetch(ctx, url, to) }); err != nil {
			return fmt.Errorf("download %.300s: %w", url, err)
		}
	}
	err = errors.Join(
		create(task.CheckFolder+"/judge.py", func(to io.Writer) error { _, err := io.WriteString(to, judge); return err }),
		create(task.CheckFolder+"/criteria.json", func(to io.Writer) error { return json.NewEncoder(to).Encode(c.criteria) }),
		create(task.FileName, c.writeTask),
	)
	if err == nil {
		_, err = task.Load(draft)
	}
	if err != nil {
		return err
	}
	return errors.Join(os.Chmod(draft, 0o755), os.Rename(draft, dir))
}

func (c *conversion) writeTask(to io.Writer) error {
	if c.task.Check.Exposed() {
		fmt.Fprintln(to, "# Exposed: prepare and observe run in the agent's sandbox, where the agent could forge them.")
	}
	encoder := yaml.NewEncoder(to)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(c.task), encoder.Close())
}
