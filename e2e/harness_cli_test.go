package e2e

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

var tiers = []api.Tier{api.Native, api.GVisor}

// cli is the command line, in the hands of one test.
type cli struct {
	*daemon
	t     *testing.T
	tier  api.Tier // of the sandboxes that it makes
	stdin string
	env   []string // on top of the daemon's
}

func (d *daemon) cli(t *testing.T) cli { return cli{daemon: d, t: t, tier: api.Native} }

// onBothTiers runs a test once for each tier, on the shared daemon.
func onBothTiers(t *testing.T, test func(*testing.T, cli)) {
	t.Parallel()
	for _, tier := range tiers {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			test(t, shared.cli(t).on(tier))
		})
	}
}

// inBothTiers is for a test that needs only a plain sandbox.
func inBothTiers(t *testing.T, test func(*testing.T, box)) {
	onBothTiers(t, func(t *testing.T, fh cli) { test(t, fh.create()) })
}

// aloneOnBothTiers gives each tier's test a daemon of its own.
func aloneOnBothTiers(t *testing.T, test func(*testing.T, cli)) {
	onBothTiers(t, func(t *testing.T, fh cli) { test(t, ownDaemon(t).on(fh.tier)) })
}

func (c cli) on(tier api.Tier) cli    { c.tier = tier; return c }
func (c cli) piping(stdin string) cli { c.stdin = stdin; return c }
func (c cli) with(env ...string) cli  { c.env = slices.Concat(c.env, env); return c }

// reply is how a command line ended.
type reply struct {
	Code           int
	Stdout, Stderr string
}

// try runs a command line that may fail.
func (c cli) try(args ...string) reply {
	c.t.Helper()
	call := c.prepare(args...)
	call.Stdin = strings.NewReader(c.stdin)
	return call.begin().wait()
}

// ok runs a command line that must succeed, and returns its stdout.
func (c cli) ok(args ...string) string {
	c.t.Helper()
	got := c.try(args...)
	if got.Code != 0 {
		c.t.Fatalf("fumehood %.200q exited with %d\n%.4000s%.4000s", args, got.Code, got.Stdout, got.Stderr)
	}
	return got.Stdout
}

// line is ok for an answer of one line.
func (c cli) line(args ...string) string {
	c.t.Helper()
	return strings.TrimSuffix(c.ok(args...), "\n")
}

// refuses checks that Fumehood itself fails, and names the cause.
func (c cli) refuses(args []string, words ...string) {
	c.t.Helper()
	got, want := c.try(args...), 1
	if args[0] == "run" || args[0] == "exec" {
		want = api.ExitFailed
	}
	if got.Code != want || got.Stdout != "" {
		c.t.Errorf("fumehood %.200q: want exit code %d and no output, got %+v", args, want, got)
	}
	mentions(c.t, got.Stderr, words...)
}

// words splits a command line that has no quotes.
func words(line string, more ...string) []string { return append(strings.Fields(line), more...) }

// run returns the command line of a run on this tier.
func (c cli) run(args ...string) []string { return words("run --tier "+string(c.tier), args...) }

// result runs a run or an exec under --json, whose exit code must be the result's.
func (c cli) result(args ...string) api.Result {
	c.t.Helper()
	got := c.try(slices.Insert(slices.Clone(args), 1, "--json")...)
	result := decode[api.Result](c.t, got.Stdout)
	if got.Code != result.ExitCode || result.Denials == nil {
		c.t.Fatalf("fumehood %.200q: got %+v", args, got)
	}
	return result
}

// box is a sandbox, with the client's calls and the command line's.
type box struct {
	client.Box
	cli
	id string
}

// create makes a sandbox that lasts no longer than the test.
func (c cli) create(flags ...string) box {
	c.t.Helper()
	id := c.line(words("create --tier "+string(c.tier), flags...)...)
	c.t.Cleanup(func() {
		if c.daemon == shared {
			c.ok("rm", "-f", id)
		}
	})
	return c.box(id)
}

func (c cli) box(id string) box { return box{Box: c.client.Box(id), cli: c, id: id} }

// script returns the command line that has sh run a script.
func (b box) script(script string, flags ...string) []string {
	return slices.Concat([]string{"exec", b.id}, flags, []string{"--", "sh", "-c", script})
}

// sh runs a script that must succeed with no denial, and returns its stdout.
func (b box) sh(script string, flags ...string) string {
	b.t.Helper()
	result := b.attempt("set -e; "+script, flags...)
	if result.ExitCode != 0 || len(result.Denials) > 0 {
		b.t.Fatalf("%s\nexited with %d and the denials %+v\n%.4000s%.4000s", script, result.ExitCode, result.Denials, result.Stdout, result.Stderr)
	}
	return strings.TrimSuffix(result.Stdout, "\n")
}

// attempt runs a script that may fail.
func (b box) attempt(script string, flags ...string) api.Result {
	b.t.Helper()
	return b.result(b.script(script, flags...)...)
}

// background starts a script, and returns its job's id.
func (b box) background(script string, flags ...string) string {
	b.t.Helper()
	return b.line(b.script(script, append(flags, "-d")...)...)
}

func (b box) job(id string) api.Job {
	b.t.Helper()
	number, err := strconv.Atoi(id)
	must(b.t, err)
	job, err := b.Job(number).Info(b.t.Context())
	must(b.t, err)
	return job
}

func (b box) status() api.Sandbox {
	b.t.Helper()
	return decode[api.Sandbox](b.t, b.ok("status", b.id, "--json"))
}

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
	return reply{Code: c.ProcessState.ExitCode(), Stdout: c.stdout.String(), Stderr: c.stderr.String()}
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
