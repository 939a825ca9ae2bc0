// Package apptest runs real programs on a display, and tells a test what they
// received.
package apptest

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"image"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/fumehood/fumehood/internal/guest/child"
)

var (
	//go:embed form.py
	gtkForm string
	//go:embed form.html
	webForm string
	//go:embed terminal.py
	terminal string
)

// App is a running program. It reports facts, each a line of JSON with a name and
// a value: "text" is what has been typed into it.
type App struct {
	t       *testing.T
	process *child.Process

	mu      sync.Mutex
	facts   map[string]string
	changed chan struct{}
}

// GTK returns when the form of form.py has the focus.
func GTK(t *testing.T, env []string) *App {
	return newApp(t).start(env, "/usr/bin/python3", "-c", gtkForm)
}

// Xterm starts a terminal that echoes nothing, at the top left. It may not have
// the focus yet.
func Xterm(t *testing.T, env []string) *App {
	return newApp(t).start(env, "xterm", "-T", "Terminal", "-geometry", "+0+0", "-e", "/usr/bin/python3", "-c", terminal)
}

// Chromium returns when the form of form.html has the focus.
func Chromium(t *testing.T, env []string) *App {
	a := newApp(t)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.read(r.Body)
		_, _ = io.WriteString(w, webForm)
	}))
	t.Cleanup(site.Close)
	profile, err := os.MkdirTemp("", "profile") // t.TempDir would mind a straggler's writes
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(profile) })
	return a.start(append(env, "TMPDIR="+profile), "chromium", "--no-sandbox", "--test-type", "--no-first-run", "--disable-gpu",
		"--disable-background-networking", "--force-renderer-accessibility", "--password-store=basic",
		"--user-data-dir="+profile, "--window-position=0,0", "--window-size=900,700", site.URL)
}

func newApp(t *testing.T) *App {
	return &App{t: t, facts: map[string]string{}, changed: make(chan struct{}, 1)}
}

func (a *App) start(env []string, argv ...string) *App {
	a.t.Helper()
	reports, reporter, err := os.Pipe()
	if err != nil {
		a.t.Fatal(err)
	}
	defer reporter.Close()
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env, cmd.Stdout = env, reporter
	if a.process, err = child.Start(cmd); err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(func() {
		a.process.Stop()
		reports.Close()
	})
	go a.read(reports)
	a.Await("ready", "yes")
	return a
}

func (a *App) read(reports io.Reader) {
	lines := bufio.NewScanner(reports)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		var fact [2]string
		if json.Unmarshal(lines.Bytes(), &fact) != nil {
			continue
		}
		a.mu.Lock()
		a.facts[fact[0]] = fact[1]
		a.mu.Unlock()
		select {
		case a.changed <- struct{}{}:
		default:
		}
	}
}

// Await fails the test unless a fact comes to have the value.
func (a *App) Await(name, want string) {
	a.t.Helper()
	limit := time.After(time.Minute)
	for got := a.fact(name); got != want; got = a.fact(name) {
		select {
		case <-a.changed:
		case <-a.process.Done():
			a.t.Fatalf("the program ended: %s", a.process.Cause())
		case <-limit:
			same := 0
			for same < min(len(got), len(want)) && got[same] == want[same] {
				same++
			}
			a.t.Fatalf("after %d bytes, %s is %.100q, want %.100q", same, name, got[same:], want[same:])
		}
	}
}

// Middle returns where a part of a form was at the start.
func (a *App) Middle(part string) *image.Point {
	a.t.Helper()
	var at image.Point
	if _, err := fmt.Sscan(a.fact("at "+part), &at.X, &at.Y); err != nil {
		a.t.Fatalf("where is %q: %v", part, err)
	}
	return &at
}

// Freeze stops the program until thaw is called.
func (a *App) Freeze() (thaw func()) {
	_ = syscall.Kill(a.process.PID(), syscall.SIGSTOP)
	return func() { _ = syscall.Kill(a.process.PID(), syscall.SIGCONT) }
}

// Stop kills the program.
func (a *App) Stop() { a.process.Stop() }

func (a *App) fact(name string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.facts[name]
}
