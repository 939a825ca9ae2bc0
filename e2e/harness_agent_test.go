package e2e

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/agent/model/modeltest"
	"github.com/fumehood/fumehood/internal/agent/trajectory"
)

// steered is the command line with a model that a test stands in for.
type steered struct {
	cli
	latest func() *modeltest.Request
}

func (c cli) steer(handle modeltest.Handler) steered {
	var mu sync.Mutex
	var latest *modeltest.Request
	server := modeltest.Compatible(c.t, func(r *modeltest.Request) modeltest.Reply {
		mu.Lock()
		latest = r
		mu.Unlock()
		return handle(r)
	})
	return steered{c.with(server.Env()...), func() *modeltest.Request {
		mu.Lock()
		defer mu.Unlock()
		return latest
	}}
}

func shellCall(command string) modeltest.Reply {
	return modeltest.Do("shell", modeltest.Args{"command": command})
}

// runLine is the command line of a task with no desktop, unless its flags ask for one.
func runLine(name, flags string) []string {
	if !strings.Contains(flags, "--tools") {
		flags += " --tools shell,files,person"
	}
	return words("agent run --json --model compatible/local --burst 9999 --name "+name+" "+flags, "Do the task.")
}

// task runs a command line that takes a task to its end, whichever that is.
func (s steered) task(args ...string) agent.Summary {
	s.t.Helper()
	got := s.try(args...)
	summary := decode[agent.Summary](s.t, got.Stdout)
	if summary.State == "" || (got.Code == 0) != (summary.State == agent.Done) {
		s.t.Fatalf("fumehood %q: %+v", args, got)
	}
	return summary
}

func (s steered) entries(task string, kind trajectory.Kind) []trajectory.Entry {
	s.t.Helper()
	var entries []trajectory.Entry
	for line := range strings.Lines(s.ok("agent", "show", task, "--jsonl")) {
		entries = append(entries, decode[trajectory.Entry](s.t, line))
	}
	return slices.DeleteFunc(entries, func(e trajectory.Entry) bool { return e.Kind != kind })
}

// told returns the text of every result that the model was last sent.
func (s steered) told() (texts []string) {
	for _, result := range s.latest().Results {
		texts = append(texts, result.Text)
	}
	return texts
}

// through has the command line reach its daemon by way of meddle, which calls pass to let a request through.
func (s steered) through(meddle func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter))) steered {
	s.ok("ls")
	socket, proxy := s.socket(), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "localhost"})
	proxy.ErrorLog, proxy.Transport = log.New(io.Discard, "", 0), &http.Transport{DisableKeepAlives: true, DialContext: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("unix", socket)
	}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		meddle(w, r, func(to http.ResponseWriter) { proxy.ServeHTTP(to, r) })
	}))
	s.t.Cleanup(server.Close)
	s.cli = s.with("FUMEHOOD_URL=" + server.URL)
	return s
}

// awaitQuestion returns the one approval that waits.
func (c cli) awaitQuestion() (approval api.Approval) {
	c.t.Helper()
	eventually(c.t, "a question waits", func() bool {
		waiting, err := c.client.Approvals(c.t.Context())
		must(c.t, err)
		if len(waiting) > 0 {
			approval = waiting[0]
		}
		return len(waiting) > 0
	})
	return approval
}

func agentTest(t *testing.T, handle modeltest.Handler) steered {
	t.Parallel()
	return ownDaemon(t).steer(handle)
}
