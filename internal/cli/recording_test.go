package cli

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func piece(text string) api.Event { return api.Event{Recording: []byte(text)} }

// holdsOnly fails unless the working directory has one private file, with this content.
func holdsOnly(t *testing.T, content string) {
	t.Helper()
	entries, err := os.ReadDir(".")
	if err != nil || len(entries) != 1 {
		t.Fatalf("the folder has %v, %v", entries, err)
	}
	info, _ := entries[0].Info()
	if got, _ := os.ReadFile(info.Name()); string(got) != content || info.Mode() != 0o600 {
		t.Errorf("%s has mode %v and holds %q, want %q", info.Name(), info.Mode(), got, content)
	}
}

func TestARunWritesItsRecordingWholeOrNotAtAll(t *testing.T) {
	t.Chdir(t.TempDir())
	breaksOff := sending(jobStarted, piece("a longer attempt that broke off"))
	mockDaemon(t, routes{
		"POST /v1/run/stream":                breaksOff,
		"GET /v1/sandboxes/id/jobs/3/output": sending(jobStarted, piece(`{"log"`), piece(":1}"), jobExited(7)),
	})
	if got := fumehood("run --json --record out.har x"); got.code != 7 || strings.Contains(got.stdout, "recording") {
		t.Errorf("got %+v", got)
	}
	holdsOnly(t, `{"log":1}`)

	mockDaemon(t, routes{"POST /v1/run/stream": breaksOff, "GET /v1/sandboxes/id/jobs/3/output": refusing(api.NotFound)})
	if got := fumehood("run --record out.har x"); got.code != api.ExitFailed {
		t.Errorf("got %+v", got)
	}
	holdsOnly(t, `{"log":1}`)
}

// recordingDaemon has a sandbox "dev", whose recording counts how often it was fetched.
func recordingDaemon(t *testing.T) (removed *atomic.Bool) {
	t.Setenv("FUMEHOOD_HOME", t.TempDir())
	t.Chdir(t.TempDir())
	var fetches atomic.Int32
	removed = new(atomic.Bool)
	sandbox := sending(api.Sandbox{ID: "id"})
	mockDaemon(t, routes{
		"POST /v1/sandboxes": sandbox, "GET /v1/sandboxes/dev": sandbox, "POST /v1/sandboxes/dev/stop": sandbox,
		"POST /v1/sandboxes/dev/exec/stream":   sending(jobStarted, jobExited(7)),
		"POST /v1/sandboxes/other/exec/stream": sending(api.Event{Started: &api.Started{Sandbox: "../recording-notes/id"}}, jobExited(0)),
		"GET /v1/sandboxes/{box}/recording":    func(w http.ResponseWriter, r *http.Request) { sending(fetches.Add(1))(w, r) },
		"DELETE /v1/sandboxes/id":              func(http.ResponseWriter, *http.Request) { removed.Store(true) },
	})
	return removed
}

func TestCommandsKeepACreatedSandboxsRecordingFresh(t *testing.T) {
	removed := recordingDaemon(t)
	fumehood("create --record out.har")
	for _, step := range [][2]string{{"exec dev x", "1"}, {"exec other x", "1"}, {"exec dev --json x", "2"}, {"stop dev", "3"}, {"recording dev -o out.har", "4"}, {"rm dev", "5"}} {
		if got := fumehood(step[0]); got.stderr != "" {
			t.Errorf("%s: %+v", step[0], got)
		}
		holdsOnly(t, step[1]+"\n")
	}
	if !removed.Load() || anyNotes() {
		t.Errorf("removed: %v; notes are left: %v", removed.Load(), anyNotes())
	}
}

func TestASandboxOutlivesAFailureToSaveItsRecording(t *testing.T) {
	removed := recordingDaemon(t)
	elsewhere := t.TempDir()
	if err := os.Mkdir("out", 0o700); err != nil {
		t.Fatal(err)
	}
	fumehood("create --record out/calls.har")
	if os.Remove("out") != nil || os.Symlink(elsewhere, "out") != nil {
		t.Fatal("cannot swap the folder for a link")
	}
	if got := fumehood("exec dev x"); got.code != 7 || !strings.Contains(got.stderr, "not up to date") {
		t.Errorf("got %+v", got)
	}
	if got := fumehood("rm -f dev"); got.code != 1 || removed.Load() {
		t.Errorf("got %+v", got)
	}
	if got := fumehood("rm --discard-recording dev"); got.code != 0 || !removed.Load() {
		t.Errorf("got %+v", got)
	}
	if strays, _ := os.ReadDir(elsewhere); len(strays) > 0 {
		t.Errorf("the link was followed: %v", strays)
	}
}
