package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// call is a command line that a test talks to while it runs.
type call struct {
	*exec.Cmd
	t              *testing.T
	input          io.WriteCloser
	stdout, stderr transcript
	ended          chan struct{}
}

func (c cli) prepare(args ...string) *call {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	c.t.Cleanup(cancel)
	call := &call{Cmd: c.command(ctx, args...), t: c.t, ended: make(chan struct{})}
	call.Env = append(call.Env, c.env...)
	call.Stdout, call.Stderr = &call.stdout, &call.stderr
	return call
}

// start returns while the command line runs, with its input open.
func (c cli) start(args ...string) *call {
	c.t.Helper()
	call := c.prepare(args...)
	var err error
	call.input, err = call.StdinPipe()
	must(c.t, err)
	return call.begin()
}

func (c *call) begin() *call {
	c.t.Helper()
	must(c.t, c.Start())
	go func() {
		defer close(c.ended)
		if err := c.Wait(); errors.Is(err, exec.ErrWaitDelay) {
			_, _ = c.stderr.Write([]byte("(something kept the output open)"))
		}
	}()
	return c
}

func (c *call) send(text string) {
	c.t.Helper()
	_, err := io.WriteString(c.input, text)
	must(c.t, err)
}

// await returns once stdout has had the text.
func (c *call) await(text string) {
	c.t.Helper()
	seen := func() bool { return strings.Contains(c.stdout.String(), text) }
	if waitFor(func() bool { return seen() || c.hasEnded() }); !seen() {
		c.t.Fatalf("%.200q never printed %q, but:\n%.2000s\n%s", c.Args[1:], text, c.stdout.String(), c.stderr.String())
	}
}

func (c *call) hasEnded() bool {
	select {
	case <-c.ended:
		return true
	default:
		return false
	}
}

func (c *call) signal(signal os.Signal) {
	c.t.Helper()
	must(c.t, c.Process.Signal(signal))
}

func (c *call) wait() reply {
	<-c.ended
	return reply{Code: c.ProcessState.ExitCode(), Stdout: c.stdout.String(), Stderr: emulationWarning.ReplaceAllString(c.stderr.String(), "")}
}

// transcript can be read while it is being written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
