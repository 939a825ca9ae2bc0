package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/internal/agent"
	"github.com/fumehood/fumehood/internal/agent/model/modeltest"
	"github.com/fumehood/fumehood/internal/agent/trajectory"
)

// tenSteps are actions that would each show if they ran twice.
func tenSteps() (script []modeltest.Reply) {
	for step := range 10 {
		call := shellCall(fmt.Sprintf("echo s%d >>log; test -e edits || echo END >edits", step))
		if step%2 == 1 {
			call = modeltest.Do("edit_file", args{"path": "edits", "old_text": "END", "new_text": fmt.Sprintf("e%d END", step)})
		}
		script = append(script, call)
	}
	return script
}

// The process can be seen from outside only at its requests, so every point is
// just before one is served, or just after.
func TestAgentResumesFromAKillAtEveryPointAsRoot(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	points := killAndResume(fh, 0)
	if points < 60 {
		t.Fatalf("ten steps have only %d points", points)
	}
	for point := 1; point <= points; point++ {
		t.Run(fmt.Sprint(point), func(t *testing.T) { killAndResume(fh.cli(t), point) })
	}
}

// killAndResume returns how many points the first run passed.
func killAndResume(fh cli, fatal int) int {
	t := fh.t
	var mu sync.Mutex
	var victim *call
	passed, answered := 0, map[int]int{}
	reach := func() (killed bool) {
		mu.Lock()
		defer mu.Unlock()
		if passed++; passed == fatal {
			victim.signal(os.Kill)
			victim.wait()
		}
		return passed == fatal
	}
	s := fh.steer(func(r *modeltest.Request) modeltest.Reply {
		if !reach() {
			mu.Lock()
			defer mu.Unlock()
			answered[r.Replies]++
		}
		return modeltest.Script(tenSteps()...)(r)
	})
	watched := s.through(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
		if r.URL.Path == "/v1/sandboxes" { // until there is a sandbox there is no task
			pass(w)
		} else if reply := httptest.NewRecorder(); !reach() {
			pass(reply)
			reach()
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
		}
	})
	name := fmt.Sprint("killed", fatal)
	mu.Lock()
	victim = watched.start(runLine(name, "")...)
	mu.Unlock()
	first := victim.wait()
	mu.Lock()
	points := passed
	mu.Unlock()
	if (first.Code == 0) != (fatal == 0) {
		t.Fatalf("the first run ended as %+v", first)
	}

	done := s.task("agent", "resume", name, "--json", "--keep-running")
	equal(t, []any{done.State, done.Steps}, []any{agent.Done, 10})
	b := s.box(done.Sandbox)
	b.ok("start", b.id)
	ran := strings.Fields(b.sh("cat log edits"))
	equal(t, ran[:5], words("s0 s2 s4 s6 s8"))
	for step, told := range s.told() {
		edit := fmt.Sprint("e", step)
		times := len(slices.DeleteFunc(slices.Clone(ran), func(word string) bool { return word != edit }))
		if step%2 == 1 && times != 1 && (times > 1 || !strings.Contains(told, "not known")) {
			t.Errorf("step %d ran %d times, and the model was told %q", step, times, told)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	for turn := range 11 {
		if answered[turn] != 1 {
			t.Errorf("reply %d was paid for %d times", turn, answered[turn])
		}
	}
	must(t, b.Remove(t.Context()))
	return points
}

func TestAgentCancelledDuringACallGivesItItsResultAsRoot(t *testing.T) {
	slow := shellCall("echo begun >>log; while ! test -e go; do sleep 0.01; done; cat log")
	s := agentTest(t, modeltest.Script(modeltest.Reply{Calls: slices.Concat(slow.Calls, shellCall("echo second").Calls)}))
	b := s.create()
	run := s.start(runLine("cancelled", "--sandbox "+b.id)...)
	b.fileBecomes("log", "begun\n")
	run.signal(os.Interrupt)
	equal(t, decode[agent.Summary](t, run.wait().Stdout).State, agent.Interrupted)
	b.write("go", "")
	equal(t, s.task(words("agent resume cancelled --json")...).State, agent.Done)
	equal(t, s.told(), []string{"begun\n[exit code 0]", "second\n[exit code 0]"})
}

func TestAgentTurnsReadOnlyAndThenRestartsItsSandboxAsRoot(t *testing.T) {
	var script []modeltest.Reply
	add := func(name, path string) {
		script = append(script, modeltest.Do(name, args{"path": path, "content": "x"}))
	}
	for i := range 12 { // the model's own mistakes, which do not count
		script = append(script, modeltest.Do("read_file", args{"path": fmt.Sprint("absent", i)}))
	}
	add("write_file", "kept")
	add("write_file", "faulty1")
	add("write_file", "faulty2")
	add("write_file", "refused")
	script = append(script, modeltest.Do("read_file", args{"path": "flaky"}), shellCall("ls"))
	var flakes atomic.Int32
	s := agentTest(t, modeltest.Script(script...)).through(func(w http.ResponseWriter, r *http.Request, pass func(http.ResponseWriter)) {
		if path := r.URL.Query().Get("path"); strings.HasPrefix(path, "faulty") || (path == "flaky" && flakes.Add(1) <= 2) {
			http.Error(w, `{"code":"unavailable","message":"the guest did not answer"}`, http.StatusServiceUnavailable)
			return
		}
		pass(w)
	})
	done := s.task(runLine("unwell", "")...)
	for step, want := range map[int]string{12: "Wrote", 13: "not known", 14: "not known", 15: "only look and read", 17: "kept\n[exit code 0]"} {
		mentions(t, s.told()[step], want)
	}
	notes := s.entries("unwell", trajectory.Note)
	mentions(t, notes[len(notes)-1].Text, "restarted")
	mentions(t, s.ok("timeline", done.Sandbox), "rollback")
}

func TestAgentKeepsAPromptThatItCouldNotYetGiveAsRoot(t *testing.T) {
	s := agentTest(t, modeltest.Script(modeltest.Reply{Calls: slices.Concat(shellCall("echo 1").Calls, shellCall("echo 2").Calls)}))
	s.task(runLine("amended", "--max-steps 1")...)
	equal(t, s.task(words("agent resume amended --json", "Delete nothing.")...).State, agent.Stopped)
	for range 2 {
		s.task(words("agent resume amended --json --max-steps 9")...)
		equal(t, len(s.entries("amended", trajectory.Prompt)), 2)
	}
	mentions(t, strings.Join(s.latest().Prompts, " "), "Delete nothing.")
}

func TestAgentKilledWhileItForksLeavesItsParentAloneAsRoot(t *testing.T) {
	s := agentTest(t, modeltest.Script(shellCall("echo 1 >>log"), shellCall("echo 2 >>log")))
	b := s.create()
	s.task(runLine("parent", "--sandbox "+b.id)...)
	snapshots, victim := len(b.snapshots()), make(chan *call, 1)
	fork := s.through(func(http.ResponseWriter, *http.Request, func(http.ResponseWriter)) {
		run := <-victim
		run.signal(os.Kill)
		run.wait()
	}).start(words("agent fork parent @1 --name half")...)
	victim <- fork
	fork.wait()
	s.refuses(words("agent resume half"), "fork again")
	s.ok("agent", "rm", "half")
	equal(t, []any{b.sh("cat log"), len(b.snapshots())}, []any{"1\n2", snapshots})
}
