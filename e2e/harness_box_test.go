package e2e

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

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

func (b box) write(name, content string) {
	b.t.Helper()
	_, err := b.Files().Write(b.t.Context(), name, strings.NewReader(content))
	must(b.t, err)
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
