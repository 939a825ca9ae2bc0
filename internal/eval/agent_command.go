package eval

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/fumehood/fumehood/internal/textfile"
)

// grace is how long a command has to end once it is asked to, and to close its output.
const grace = 2 * time.Second

// Command is the user's own agent: a program of this machine, with its arguments.
type Command []string

// Name implements [Agent]. It has no arguments, which may hold a key.
func (c Command) Name() string { return filepath.Base(c[0]) }

// Work implements [Agent].
func (c Command) Work(ctx context.Context, a Attempt) (work Work, err error) {
	usage, err := filepath.Abs(filepath.Join(a.Dir, "usage.json"))
	if err != nil {
		return work, err
	}
	before, err := a.box().Timeline(ctx)
	if err != nil {
		return work, err
	}
	var stdout, stderr tail
	cmd := exec.CommandContext(ctx, c[0], c[1:]...)
	cmd.Env = append(os.Environ(), "FUMEHOOD_SANDBOX="+a.Sandbox.ID, "FUMEHOOD_INSTRUCTION="+a.Task.Instruction, "FUMEHOOD_USAGE="+usage)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = strings.NewReader(a.Task.Instruction), &stdout, &stderr, grace
	if err := runWithChildren(cmd); cmd.ProcessState == nil {
		return work, err
	}
	a.Log.Output(stderr.String()) // the rest is logged as its answer

	after, err := a.box().Timeline(context.WithoutCancel(ctx))
	work.Answer, work.Steps = stdout.String(), max(0, len(after)-len(before))
	if err := readUsage(usage, &work.Effort); err != nil {
		a.Log.Linef("usage.json is not counted: %v", err)
	}
	switch code := cmd.ProcessState.ExitCode(); {
	case couldNotRun(code):
		err = errors.New(exited("the agent", code, stderr.String()))
	case code < 0:
		work.Trouble = "the agent ended by " + cmd.ProcessState.String()
	case code > 0:
		work.Trouble = exited("the agent", code, stderr.String())
	}
	return work, err
}

// readUsage takes the figures that the command gave, if any, over those that were measured.
func readUsage(path string, into *Effort) error {
	data, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	given := *into
	if err := cmp.Or(err, json.Unmarshal(data, &given)); err != nil {
		return err
	}
	const most = 1e12 // so that no sum overflows
	for _, figure := range []float64{float64(given.Steps), float64(given.Tokens), *cmp.Or(given.Cost, new(0.0))} {
		if figure < 0 || figure > most {
			return errors.New("a figure is negative, or absurdly large")
		}
	}
	*into = given
	return nil
}
