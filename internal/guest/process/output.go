package process

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fumehood/fumehood/internal/wire"
)

// readerGrace is how long a foreground job waits for its reader to come back,
// as after the daemon's death, before it starts to drop output.
const readerGrace = time.Minute

// output is what a job wrote, and how it ended.
//
// A background job never waits: its oldest bytes are dropped. A foreground job
// waits for its slowest follower. Most of the ring then keeps what was sent,
// which a dying daemon may not have passed on.
type output struct {
	mu      sync.Mutex
	changed sync.Cond
	ring    ring
	sink    func(wire.Kind, []byte) // if set, it takes the bytes in place of the ring

	lossless  bool
	followers []*reader
	sent      int64 // to all of them, or to the last that left
	grace     *time.Timer
	discarded bool

	exit      *wire.Exit
	exitAt    int64
	exitWasIn bool // a daemon has been told
}

// The least that a ring grows to.
const (
	foregroundFloor = 1 << 20
	backgroundFloor = 2 * wire.Tail
)

func newOutput(foreground bool, budget *atomic.Int64) *output {
	o := &output{lossless: foreground, ring: ring{floor: backgroundFloor, budget: budget}}
	if foreground {
		o.ring.floor = foregroundFloor
	}
	o.changed.L = &o.mu
	return o
}

func (o *output) update(change func()) {
	o.mu.Lock()
	change()
	o.mu.Unlock()
	o.changed.Broadcast()
}

func (o *output) append(kind wire.Kind, data []byte) {
	if len(data) == 0 {
		return
	}
	if o.sink != nil {
		o.sink(kind, data)
		return
	}
	o.update(func() {
		if !o.discarded {
			o.ring.append(kind, data)
		}
	})
}

// The share of a ring's floor that may be unsent: while a job runs, and then with what
// is left in its pipes, so that its end does not wait for a reader.
const (
	roomWhileRunning = 0.25
	roomAtExit       = 0.5
)

func (o *output) waitForRoom(room float64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.lossless && o.ring.shareFrom(o.sent) >= room {
		o.changed.Wait()
	}
}

func (o *output) finish(exit *wire.Exit) {
	o.update(func() { o.exit, o.exitAt = exit, o.ring.end })
}

// awaitExit also returns the first of the output that is kept.
func (o *output) awaitExit() (*wire.Exit, string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for o.exit == nil {
		o.changed.Wait()
	}
	var text []byte
	if o.ring.start < o.ring.end {
		_, text = o.ring.at(o.ring.start, o.ring.end)
	}
	return o.exit, string(text)
}

// follow has the job wait for a reader, until it leaves.
func (o *output) follow(r *reader) (leave func()) {
	o.update(func() {
		if o.followers = append(o.followers, r); o.grace != nil {
			o.grace.Stop()
		}
		o.noteProgress()
	})
	return func() {
		o.update(func() {
			o.followers = slices.DeleteFunc(o.followers, func(other *reader) bool { return other == r })
			switch {
			case len(o.followers) > 0:
				o.noteProgress()
			case r.finished:
				o.lossless = false
			case o.lossless:
				o.grace = time.AfterFunc(readerGrace, func() { o.update(func() { o.lossless = false }) })
			}
		})
	}
}

// noteProgress needs the lock.
func (o *output) noteProgress() {
	if len(o.followers) > 0 {
		o.sent = slices.MinFunc(o.followers, func(a, b *reader) int { return cmp.Compare(a.offset, b.offset) }).offset
	}
}

// retained returns the bytes kept, and whether nobody is still owed them.
func (o *output) retained() (size int, done bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.ring.data), o.exitWasIn && !o.lossless && len(o.followers) == 0
}

// discard frees the ring, though processes that the job left may write on.
func (o *output) discard() {
	o.update(func() {
		o.discarded = true
		o.ring.free()
	})
}

func (o *output) counts() wire.Output {
	o.mu.Lock()
	defer o.mu.Unlock()
	return wire.Output{Written: o.ring.end, Dropped: o.ring.start}
}
