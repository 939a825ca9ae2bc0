package client_test

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

var (
	started = api.Event{Started: &api.Started{Sandbox: "id", Job: 3}}
	exited  = api.Event{Exit: &api.Outcome{ExitCode: 7}}
	command = api.Command{Argv: []string{"true"}}
)

func stdout(text string, offset int64) api.Event {
	return api.Event{Stdout: []byte(text), Offset: offset}
}

// die ends a reply as a daemon does that is killed.
func die() { panic(http.ErrAbortHandler) }

func replies(events ...any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { send(w, events...) }
}

func dies(events ...any) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		send(w, events...)
		_, _ = io.WriteString(w, `{"stdout":"aGFs`)
		send(w)
		die()
	}
}

func at(t *testing.T, uri string, handler http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.RequestURI != uri {
			t.Errorf("asked for %s, want %s", r.RequestURI, uri)
		}
		handler(w, r)
	}
}

// read returns a stream's output, with stdout and stderr in one.
func read(stream *client.Stream, err error) (string, *api.Outcome, error) {
	if err != nil {
		return "", nil, err
	}
	var output strings.Builder
	outcome, err := stream.Copy(&output, &output)
	return output.String(), outcome, err
}

func TestABrokenStreamIsTakenUpAtItsOffset(t *testing.T) {
	const output = "/v1/sandboxes/id/jobs/3/output?follow=true&offset="
	c := script(t,
		dies(started, stdout("ab", 2)),
		at(t, output+"2", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }),
		at(t, output+"2", dies(started, api.Event{Stderr: []byte("\xff"), Offset: 3}, api.Event{Dropped: 10})),
		at(t, output+"13", replies(started, stdout("c", 14))), // ends neatly, but too soon
		at(t, output+"14", replies(started, exited)),
	)
	got, outcome, err := read(c.RunStream(t.Context(), api.Run{Command: command}))
	if err != nil || got != "ab\xffc" || outcome.ExitCode != 7 {
		t.Errorf("got %q, %+v, %v", got, outcome, err)
	}
}

func TestAnExecIsRepeatedUnderOneKey(t *testing.T) {
	keys := make(chan string, 2)
	keyed := func(then http.HandlerFunc) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			var got api.Command
			_ = json.NewDecoder(r.Body).Decode(&got)
			keys <- got.IdempotencyKey
			then(w, r)
		}
	}
	c := script(t, keyed(dies()), keyed(replies(started, exited)))
	if _, _, err := read(c.Box("dev").ExecStream(t.Context(), command)); err != nil {
		t.Fatal(err)
	}
	if first, second := <-keys, <-keys; first == "" || first != second {
		t.Errorf("the keys are %q and %q", first, second)
	}
}

func TestWhatIsNotTriedAgain(t *testing.T) {
	for name, test := range map[string]struct {
		handlers []http.HandlerFunc
		want     api.Code
	}{
		"a run that may not have started": {[]http.HandlerFunc{dies()}, api.Unavailable},
		"a refusal":                       {[]http.HandlerFunc{refuse(api.Unavailable)}, api.Unavailable},
		"an error event":                  {[]http.HandlerFunc{replies(started, api.Event{Error: api.Errorf(api.Conflict, "no")})}, api.Conflict},
		"a sandbox that is gone":          {[]http.HandlerFunc{dies(started), refuse(api.NotFound)}, api.NotFound},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := read(script(t, test.handlers...).RunStream(t.Context(), api.Run{})); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
		})
	}
}

func TestStreamsThatEndBeforeTheirJob(t *testing.T) {
	box := script(t, replies(started), dies(started), dies(started, stdout("a", 6)),
		at(t, "/v1/sandboxes/id/jobs/3/output?follow=false&offset=6", replies(started, stdout("b", 7))),
	).Box("dev")
	for range 2 {
		if _, outcome, err := read(box.ExecStream(t.Context(), api.Command{Background: true})); outcome != nil || err != nil {
			t.Errorf("in the background: %+v, %v", outcome, err)
		}
	}
	if got, outcome, err := read(box.Job(3).Output(t.Context(), 5)); got != "ab" || outcome != nil || err != nil {
		t.Errorf("without following: %q, %+v, %v", got, outcome, err)
	}
}

func TestPatienceRunsOut(t *testing.T) {
	mock := httptest.NewServer(dies(started))
	defer mock.Close()
	c := connect(t, client.Config{URL: mock.URL, Patience: 20 * time.Millisecond})
	if _, _, err := read(c.Box("dev").ExecStream(t.Context(), command)); !errors.Is(err, api.Unavailable) {
		t.Errorf("got %v", err)
	}
}

func TestInputIsRepeatedAtItsOffset(t *testing.T) {
	piece := func(query, want string, then func()) http.HandlerFunc {
		return at(t, "/v1/sandboxes/dev/jobs/3/stdin?"+query, func(_ http.ResponseWriter, r *http.Request) {
			if got, _ := io.ReadAll(r.Body); string(got) != want {
				t.Errorf("got the piece %q, want %q", got, want)
			}
			then()
		})
	}
	c := script(t,
		piece("close=false&offset=0", "abc", func() {}),
		piece("close=false&offset=3", "de", die),
		piece("close=false&offset=3", "de", func() {}),
		piece("close=true&offset=5", "", func() {}),
		piece("close=false&offset=-1", "f", die),
	)
	job := c.Box("dev").Job(3)
	if err := job.Feed(t.Context(), io.MultiReader(strings.NewReader("abc"), strings.NewReader("de"))); err != nil {
		t.Error(err)
	}
	if err := job.Append(t.Context(), strings.NewReader("f")); !errors.Is(err, api.Unavailable) {
		t.Errorf("appending, which is not safe to repeat: %v", err)
	}
}

func TestAPullMustEndWithItsImage(t *testing.T) {
	layer := api.PullEvent{Layer: "sha256:a", Done: 1, Total: 2}
	c := script(t, replies(layer, api.PullEvent{Image: &api.Image{Ref: "a:1"}}), replies(layer))
	var seen api.PullEvent
	if image, err := c.PullImage(t.Context(), api.Pull{}, func(event api.PullEvent) { seen = event }); err != nil || image.Ref != "a:1" || seen != layer {
		t.Errorf("got %+v, %v, having seen %+v", image, err, seen)
	}
	if _, err := c.PullImage(t.Context(), api.Pull{}, nil); !errors.Is(err, api.Unavailable) {
		t.Errorf("cut short: %v", err)
	}
}
