package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

var (
	tiers      = []api.Tier{api.Native, api.GVisor}
	memoryTier = api.GVisor // that which saves processes
)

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
