package process

import (
	"sync"
	"time"

	"github.com/fumehood/fumehood/internal/wire"
)

// readerGrace is how long a foreground job waits for its reader to come back,
// as after the daemon's death, before it starts to drop output.
const readerGrace = time.Minute

// output is what a job wrote, and how it ended.
//
// A background job never waits: its oldest bytes are dropped. A foreground job
// waits once half the ring is unsent. The other half keeps what was sent, which
// a dying daemon may not have passed on.
type output struct {
	mu      sync.Mutex
	changed sync.Cond
	ring    ring

	lossless  bool
	sent      int64
	followers int
	grace     *time.Timer
	discarded bool

	exit      *wire.Exit
	exitAt    int64
	exitWasIn bool // a daemon has been told
}

func newOutput(foreground bool) *output {
	o := &output{lossless: foreground}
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
	o.update(func() {
		if !o.discarded {
			o.ring.append(kind, data)
		}
	})
}

// The share of the ring that may be unsent: while a job runs, and then with what
// is left in its pipes, so that its end does not wait for a reader.
const (
	roomWhileRunning = 0.5
	roomAtExit       = 0.75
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

// follow counts a reader that the job must wait for, until it leaves.
func (o *output) follow() (leave func()) {
	o.update(func() {
		if o.followers++; o.grace != nil {
			o.grace.Stop()
		}
	})
	return func() {
		o.update(func() {
			if o.followers--; o.followers == 0 && o.lossless {
				o.grace = time.AfterFunc(readerGrace, func() { o.update(func() { o.lossless = false }) })
			}
		})
	}
}

// retained returns the bytes kept, and whether nobody is still owed them.
func (o *output) retained() (size int, done bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.ring.data), o.exitWasIn && !o.lossless
}

// discard frees the ring, though processes that the job left may write on.
func (o *output) discard() {
	o.update(func() { o.discarded, o.ring = true, ring{start: o.ring.end, end: o.ring.end} })
}

func (o *output) counts() wire.Output {
	o.mu.Lock()
	defer o.mu.Unlock()
	return wire.Output{Written: o.ring.end, Dropped: o.ring.start}
}
