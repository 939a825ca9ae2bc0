package tool

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	defaultTimeout = 2 * time.Minute
	longestTimeout = time.Hour
)

// Shell is a command for bash, or for sh in an image that has none.
type Shell struct {
	Command string  `json:"command" jsonschema:"The command, for bash. It starts in the workspace, with no input and nothing kept of the last one's variables or folder. End it with & to leave it running."`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds after which it is killed; 120 by default."`
}

// Shell runs one. With a key, a repeat gets the first call's result and runs nothing.
func (k Kit) Shell(ctx context.Context, shell Shell, key string) (Output, error) {
	if strings.TrimSpace(shell.Command) == "" {
		return Output{}, api.Errorf(api.Invalid, "the command is empty")
	}
	if shell.Timeout < 0 || shell.Timeout > longestTimeout.Seconds() {
		return Output{}, api.Errorf(api.Invalid, "the timeout is in seconds, and at most %.0f", longestTimeout.Seconds())
	}
	timeout := api.Duration(cmp.Or(time.Duration(shell.Timeout*float64(time.Second)), defaultTimeout))
	run := func(program string) (api.Result, error) {
		command := api.Command{Argv: []string{program, "-c", shell.Command}, Timeout: timeout}
		if key != "" {
			command.IdempotencyKey = key + " " + program
		}
		return k.Box.Exec(ctx, command)
	}
	result, err := run("bash")
	if result.ExitCode == api.ExitNotFound && strings.HasPrefix(result.Stderr, "fumehood: bash: command not found") {
		result, err = run("sh")
	}
	if err != nil {
		return Output{}, err
	}
	// Either stream gets the room that the other leaves.
	stdout := Cut(result.Stdout, k.MaxOutput-min(len(result.Stderr), k.MaxOutput/2))
	stderr := Cut(result.Stderr, k.MaxOutput-min(len(result.Stdout), k.MaxOutput/2))
	if stderr != "" {
		stderr = "[stderr]\n" + stderr
	}
	ending := fmt.Sprintf("[exit code %d]", result.ExitCode)
	if result.TimedOut {
		ending = fmt.Sprintf("[killed after %s]", timeout)
	}
	if result.Truncated {
		ending += " [The end of its output is missing; send it to a file.]"
	}
	return Output{Text: WithDenials(Lines(stdout, stderr, ending), result.Denials), Failed: result.ExitCode != 0, Denials: result.Denials}, nil
}
