package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
)

func withMemory(t *testing.T) cli {
	t.Parallel()
	return shared.cli(t).on(memoryTier)
}

// counterServer counts in memory, and notes each number in a file before it answers.
const counterServer = `exec python3 -c '
import itertools, http.server as h
numbers, log = itertools.count(1), open("log", "a")
class Counter(h.BaseHTTPRequestHandler):
    def do_GET(self):
        number = next(numbers)
        print(number, file=log, flush=True)
        self.send_response(200); self.end_headers(); self.wfile.write(b"%d" % number)
    def log_message(*_): pass
server = h.HTTPServer(("127.0.0.1", 8000), Counter)
print("ready", flush=True)
server.serve_forever()'`

func (b box) startCounter() (job string) {
	b.t.Helper()
	job = b.background(counterServer)
	eventually(b.t, "the counter is ready", func() bool { return b.ok("logs", b.id, job) == "ready\n" })
	return job
}

func (b box) count() string { b.t.Helper(); return b.sh("curl -sS 127.0.0.1:8000") }

func (b box) runningJobs() (ids []string) {
	b.t.Helper()
	jobs, err := b.Jobs(b.t.Context())
	must(b.t, err)
	for _, job := range jobs {
		if job.Running {
			ids = append(ids, strconv.Itoa(job.ID))
		}
	}
	return ids
}

func (b box) awaitSleep() {
	b.t.Helper()
	eventually(b.t, "it is asleep", func() bool { return b.status().State == api.Asleep })
}

func TestTheNativeTierRefusesMemory(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	b := fh.create()
	b.ok("snapshot", b.id, "--name", "files")
	fh.refuses(words("create --sleep-after 1m"), "--sleep-after", "--tier gvisor")
	fh.refuses(words("pause --disk "+b.id), "--disk", "--tier gvisor")
	for _, line := range []string{"snapshot --memory " + b.id, "fork --memory " + b.id, "fork --memory " + b.id + " files"} {
		fh.refuses(words(line), "--memory", "--tier gvisor")
	}
	equal(t, b.status().State, api.Running)
}

func TestProcessesSurviveRollbackAndFork(t *testing.T) {
	b := withMemory(t).create("--checkpoint", "step", "--mount", folderOf(t, map[string]string{"a": "source"})+":/workspace:cow")
	b.startCounter()
	equal(t, b.count(), "1")
	equal(t, decode[api.Snapshot](t, b.ok("snapshot", b.id, "--name", "one", "--memory", "--json")).Kind, api.WithMemory)
	equal(t, b.count(), "2")

	now, earlier := b.fork("--memory"), b.fork("one", "--memory")
	equal(t, []string{now.count(), earlier.count(), b.count()}, []string{"3", "2", "3"})
	equal(t, earlier.sh("cat log a"), "1\n2\nsource")
	equal(t, b.fork("one").runningJobs(), nil)

	equal(t, decode[api.RolledBack](t, b.ok("rollback", b.id, "one", "--json")).Kind, api.WithMemory)
	equal(t, b.count()+b.sh("cat log"), "21\n2")

	// The counter is a job of each timeline, with its output.
	for _, each := range []box{b, earlier} {
		jobs := each.runningJobs()
		equal(t, len(jobs), 1)
		equal(t, each.ok("logs", each.id, jobs[0]), "ready\n")
		each.ok("kill", each.id, jobs[0])
		eventually(t, "the counter has ended", func() bool { return each.runningJobs() == nil })
	}

	now.ok("pause", now.id)
	now.ok("snapshot", now.id, "--name", "paused", "--memory")
	equal(t, now.status().State, api.Paused)
	now.ok("stop", now.id)
	now.refuses(words("snapshot --memory "+now.id), "stopped")
	now.ok("rollback", now.id, "paused")
	equal(t, now.count(), "4")
}

func TestACloneKeepsWhatItsProcessesKnowOfTheNetwork(t *testing.T) {
	m := httpsMock(t, "clone.test", nil)
	b := withMemory(t).create(m.allowed("--record", filepath.Join(t.TempDir(), "traffic.har"))...)
	job := b.background(fmt.Sprintf(`exec python3 -c '
import os, socket, ssl, time
address, trust = socket.gethostbyname("%[1]s"), ssl.create_default_context()
print("ready", flush=True)
while not os.path.exists("go"): time.sleep(0.01)
s = trust.wrap_socket(socket.create_connection((address, %[2]d)), server_hostname="%[1]s")
s.sendall(b"GET / HTTP/1.0\r\nHost: %[3]s\r\n\r\n")
print(s.recv(12).decode()[-3:])'`, m.name, m.port, m.host()))
	eventually(t, "it is ready", func() bool { return b.ok("logs", b.id, job) == "ready\n" })
	clone := b.fork("--memory")
	clone.write("go", "")
	equal(t, clone.ok("logs", "-f", clone.id, "1"), "ready\n200\n")
	equal(t, []int{len(clone.events(api.Request)), len(b.events(api.Request))}, []int{1, 0})
}

func TestAMemorySnapshotWithATerminalAttached(t *testing.T) {
	b := withMemory(t).create()
	shell := b.start("exec", "-it", b.id, "--", "sh")
	shell.send("word=kept; echo $word-1\n")
	shell.await("kept-1")
	b.ok("snapshot", b.id, "--name", "attached", "--memory")
	shell.send("echo $word-2; word=lost; exit 3\n")
	shell.await("kept-2")
	equal(t, shell.wait().Code, 3)

	b.ok("rollback", b.id, "attached")
	job := b.runningJobs()[0]
	equal(t, b.http("POST", "/v1/sandboxes/"+b.id+"/jobs/"+job+"/stdin", "echo $word-3; exit\n").Status, 204)
	mentions(t, b.try("logs", "-f", b.id, job).Stdout, "kept-1", "kept-3")
}

func TestAWatchMakesAMemorySnapshotBeRefused(t *testing.T) {
	b := withMemory(t).create()
	events := make(chan api.FileEvent, 100)
	go func() {
		for event, err := range b.Files().Watch(t.Context(), "/workspace", false) {
			if err == nil {
				events <- event
			}
		}
	}()
	watches := func() bool { b.sh("touch file"); return len(events) > 0 }
	eventually(t, "it watches", watches)
	b.refuses(words("snapshot --memory "+b.id), "watch")
	for len(events) > 0 {
		<-events
	}
	eventually(t, "it still watches", watches)
}

func TestAWokenSandboxHasThePresentTime(t *testing.T) {
	b := withMemory(t).create()
	b.ok("pause", "--disk", b.id)
	// A clock that had stood still would lag by at least these other sandboxes' lives.
	for range 2 {
		b.ok(b.run("--", "true")...)
	}
	b.ok("resume", b.id)
	before := time.Now().UnixNano()
	inside, err := strconv.ParseInt(strings.TrimSpace(b.sh("date +%s%N")), 10, 64)
	must(t, err)
	const drift = int64(50 * time.Millisecond)
	equal(t, before-drift < inside && inside < time.Now().UnixNano()+drift, true)
}

func TestEveryAcknowledgedWriteOutlastsAnAutomaticSleep(t *testing.T) {
	b := withMemory(t).create("--sleep-after", "300ms")
	job := b.background(`i=0; while [ ! -e enough ]; do i=$((i+1)); echo $i >>counted; echo $i; sleep 0.01; done`)
	for range 2 {
		b.awaitSleep()
		equal(t, b.job(job).Running, true)
		b.ok("resume", b.id)
	}
	b.sh("sleep 1; touch enough") // a call that lasts keeps it awake
	acknowledged := strings.TrimSpace(b.ok("logs", "-f", b.id, job))
	equal(t, b.sh("cat counted"), acknowledged)
	equal(t, b.sh(fmt.Sprint("seq ", strings.Count(acknowledged, "\n")+1)), acknowledged)
	b.refuses(b.run("--sleep-after", "1m", "--", "true"), "cannot sleep")
}

func TestASleepingSandboxHoldsNothingAndOutlastsItsDaemon(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t).on(memoryTier)
	b := fh.create("--port", ownPort()+":8000")
	job := b.startCounter()
	url := fmt.Sprintf("http://127.0.0.1:%d/", b.status().Ports[0].Host)
	for _, between := range []func(){func() {}, func() { fh.crash(t) }, func() { fh.ok("daemon", "stop") }} {
		b.ok("pause", "--disk", b.id)
		equal(t, slices.DeleteFunc(fh.traces(), func(trace string) bool { return strings.HasPrefix(trace, fh.home) }), []string{})
		between()
		equal(t, decode[api.Sandbox](t, b.ok("status", b.id, "--json")).State, api.Asleep)
		equal(t, answers(t, url), true)
	}
	equal(t, b.count(), "4")

	// Looking at its files does not wake it, and a stop ends its jobs.
	b.ok("pause", "--disk", b.id)
	equal(t, b.diff(), "added /workspace/log")
	equal(t, b.fork().sh("tail -1 log"), "4")
	equal(t, b.status().State, api.Asleep)
	b.ok("stop", b.id)
	equal(t, b.job(job).Running, false)
	b.ok("start", b.id)
	equal(t, b.sh("tail -1 log"), "4")
}

func TestDamagedMemoryIsNamed(t *testing.T) {
	b := withMemory(t).create()
	b.sh("echo kept >file")
	b.ok("pause", "--disk", b.id)
	pages := map[api.Tier]string{api.GVisor: "kernel/pages.img", api.MicroVM: "machine/memory"}[b.tier]
	must(t, os.Truncate(filepath.Join(b.home, "sandboxes", b.id, "memory", pages), 1))
	b.refuses(b.script("true"), "cannot wake", filepath.Base(pages), "changed size", "fumehood stop")
	equal(t, b.status().State, api.Asleep)
	b.ok("rollback", b.id, "@0")
	equal(t, b.sh("ls"), "")
}

func TestAKillWhileFallingAsleepOrWakingLosesNothing(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t).on(memoryTier)
	b := fh.create()
	b.startCounter()
	memory := filepath.Join(fh.home, "sandboxes", b.id, "memory")
	exists := func(name string) func() bool {
		return func() bool { _, err := os.Stat(filepath.Join(memory, name)); return err == nil }
	}
	for i, c := range []struct {
		asleep  bool
		reached func() bool
	}{
		{false, exists("")},
		{false, exists("kernel/pages.img")},
		{false, exists("checkpoint.json")},
		{false, func() bool { return b.status().State == api.Asleep }},
		{true, func() bool { return len(fh.cgroupsLeft(b.id)) > 0 }},
		{true, func() bool { return !exists("checkpoint.json")() }},
	} {
		eventually(t, "the last memory is gone", func() bool { return !exists("")() })
		fh.noteCgroups()
		daemon, change := fh.process(t), b.Sleep
		if c.asleep {
			b.ok("pause", "--disk", b.id)
			change = b.Resume
		}
		ctx, giveUp := context.WithCancel(t.Context())
		ended := make(chan struct{}, 1)
		go func() { _, _ = change(ctx); ended <- struct{}{} }() // the kill may come before its answer
		for len(ended) == 0 && !c.reached() {
			time.Sleep(100 * time.Microsecond)
		}
		daemon.kill()
		giveUp()
		<-ended
		eventually(t, "the daemon is dead", func() bool { return !daemon.alive() })
		equal(t, b.count(), strconv.Itoa(i+1))
		fh.client.Close()
	}
}
