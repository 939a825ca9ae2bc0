// Package process runs a sandbox's commands. A job belongs to the guest and not
// to a connection, so it and its output outlast any daemon.
package process

import (
	"errors"
	"os"
	"os/signal"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// What is kept of jobs whose end the daemon has seen.
const (
	keptJobs   = 64
	keptOutput = 4 << 20
)

// Table holds the jobs of a sandbox.
type Table struct {
	setup   wire.Setup
	spawner *spawner

	// mu is held from before a fork until its pid is in running, so that the
	// reaper knows every child that it finds.
	mu       sync.Mutex
	jobs     []*job // oldest first
	running  map[int]*job
	watching bool // a memory check is due
}

// NewTable starts reaping children. Commands join the cgroups whose open thread
// lists are given.
func NewTable(setup wire.Setup, cgroups []int) *Table {
	t := &Table{setup: setup, spawner: newSpawner(setup.Capabilities, cgroups), running: map[int]*job{}}
	t.mu.Lock()
	go func() {
		// This takes two new threads, which need not delay the first reply.
		deaths := make(chan os.Signal, 1)
		signal.Notify(deaths, unix.SIGCHLD)
		t.mu.Unlock()
		for range deaths {
			t.reap()
		}
	}()
	return t
}

// Start runs a job and streams it. A background job's stream ends once it runs.
func (t *Table) Start(stream *wire.Stream, request *wire.Start) error {
	program, err := resolve(request, t.setup.Rlimits)
	if err == nil {
		var j *job
		if j, err = t.launch(request, program); err == nil && request.Background {
			return stream.Send(wire.Progress{Started: true, Idle: true})
		} else if err == nil {
			return j.stream(stream, &wire.Attach{Follow: true})
		}
	}
	// As in a shell, these two are results and not failures.
	code := api.ExitCannotRun
	if errors.Is(err, api.CommandNotFound) {
		code = api.ExitNotFound
	} else if !errors.Is(err, api.CannotRun) {
		return err
	}
	return stream.Send(wire.Progress{Started: true, Exit: &wire.Exit{Code: code, Failure: api.AsError(err)}})
}

func (t *Table) launch(request *wire.Start, program *program) (*job, error) {
	streams, err := openStdio(request, program.user)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	j := &job{id: request.Job, stdio: streams, output: newOutput(!request.Background), startedAt: time.Now(), alone: !hasChildren()}
	j.pid, j.tag, err = t.spawner.spawn(program, streams)
	streams.closeChildEnds()
	if err != nil {
		streams.close()
		return nil, program.explain(err)
	}
	for _, other := range t.running {
		other.alone = false
	}
	t.forgetOldJobs()
	t.jobs = append(t.jobs, j)
	t.running[j.pid] = j
	j.begin(request)
	t.watchMemory()
	return j, nil
}

func (t *Table) reap() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WNOHANG|unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid <= 0 {
			return
		}
		if j := t.running[pid]; j != nil && (status.Exited() || status.Signaled()) {
			delete(t.running, pid)
			go j.end(status, j.alone, j.starved)
		}
	}
}

// hasChildren reports whether the sandbox has any process but the guest, which
// adopts every orphan.
func hasChildren() bool {
	var info unix.Siginfo
	return !errors.Is(unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT|unix.WALL, nil), unix.ECHILD)
}

func (t *Table) forgetOldJobs() {
	jobs, bytes := 0, 0
	for i, j := range slices.Backward(t.jobs) {
		size, done := j.output.retained()
		if !done {
			continue
		}
		if jobs, bytes = jobs+1, bytes+size; jobs > keptJobs || bytes > keptOutput {
			j.tag.release()
			j.output.discard()
			t.jobs = slices.Delete(t.jobs, i, i+1)
		}
	}
}

func (t *Table) find(id int) (*job, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.jobs, func(j *job) bool { return j.id == id }); i >= 0 {
		return t.jobs[i], nil
	}
	return nil, api.Errorf(api.NotFound, "the guest has no job %d", id)
}

// Attach streams a job from an offset.
func (t *Table) Attach(stream *wire.Stream, request *wire.Attach) error {
	j, err := t.find(request.Job)
	if err != nil {
		return err
	}
	return j.stream(stream, request)
}

// Input writes to a job's standard input.
func (t *Table) Input(request *wire.Input) error {
	j, err := t.find(request.Job)
	if err != nil {
		return err
	}
	return j.stdio.input.write(request.Offset, request.Data, request.Close)
}

// Signal signals a job's process group. SIGKILL reaches all that it started.
func (t *Table) Signal(request *wire.Signal) error {
	j, err := t.find(request.Job)
	if err != nil {
		return err
	}
	if unix.Signal(request.Number) == unix.SIGKILL {
		j.kill(false)
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running[j.pid] != j {
		return api.Errorf(api.Conflict, "job %d has ended", j.id)
	}
	return unix.Kill(-j.pid, unix.Signal(request.Number))
}

// Resize changes a job's terminal.
func (t *Table) Resize(request *wire.Resize) error {
	j, err := t.find(request.Job)
	if err != nil {
		return err
	}
	if j.stdio.terminal == nil {
		return api.Errorf(api.Conflict, "job %d has no terminal", j.id)
	}
	return resize(j.stdio.terminal, request.Size)
}

// Outputs counts what each job wrote.
func (t *Table) Outputs() map[int]wire.Output {
	t.mu.Lock()
	defer t.mu.Unlock()
	outputs := make(map[int]wire.Output, len(t.jobs))
	for _, j := range t.jobs {
		outputs[j.id] = j.output.counts()
	}
	return outputs
}
