package process

import (
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// Resident is a program that the guest talks to. It is a job that no step has,
// and all that it started ends with it.
type Resident struct {
	// Door is a stream to the program's descriptor 3. The caller closes it.
	Door *os.File
	// Gone closes once the program and all that it started have ended.
	Gone chan struct{}

	table *Table
	job   *job
	exit  *wire.Exit // set before Gone closes
	// killing happens once, and so never after the job's tag may have passed to another.
	killing sync.Once
}

// StartResident gives a program's output to sink, which may keep it waiting.
func (t *Table) StartResident(start *wire.Start, sink func(wire.Kind, []byte)) (*Resident, error) {
	program, err := t.resolve(start)
	if err != nil {
		return nil, err
	}
	door, theirs, err := fdpass.Pair(unix.SOCK_STREAM)
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	program.door, program.sink, start.Background = theirs, sink, true
	j, err := t.launch(start, program)
	if err != nil {
		_ = door.Close()
		return nil, err
	}
	r := &Resident{Door: door, Gone: make(chan struct{}), table: t, job: j}
	go func() {
		r.exit, _ = j.output.awaitExit()
		r.Kill()
		t.forget(j)
		close(r.Gone)
	}()
	return r, nil
}

// Drain returns once the sink has had all that was written so far.
func (r *Resident) Drain() {
	for _, source := range r.job.stdio.sources {
		source.drain(r.job.output)
	}
}

// Interrupt does what Ctrl-C does.
func (r *Resident) Interrupt() {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	if r.table.running[r.job.pid] == r.job {
		_ = unix.Kill(-r.job.pid, unix.SIGINT) // it may be exiting
	}
}

// Kill ends the program and all that it started.
func (r *Resident) Kill() { r.killing.Do(func() { r.job.kill(false) }) }

// Exit returns how the program ended, or nil while it runs.
func (r *Resident) Exit() *wire.Exit {
	select {
	case <-r.Gone:
		return r.exit
	default:
		return nil
	}
}

// Account returns what an exit would say of the time since the last account,
// but for a code.
func (r *Resident) Account() wire.Exit {
	r.table.mu.Lock()
	defer r.table.mu.Unlock()
	j := r.job
	account := wire.Exit{Alone: j.alone, Starved: j.starved, Origin: wire.Origin{PID: j.pid, Tag: j.tag.inode}}
	j.starved = nil
	return account
}
