package wasm

import (
	"time"

	"github.com/tetratelabs/wazero/sys"
)

const (
	// headStart is how long a module runs before it must have a processor, so
	// that a short one never queues behind long ones.
	headStart = time.Millisecond
	// slice is how long it keeps one.
	slice = 5 * time.Millisecond
)

// turn is a job's share of the driver's processors, which are one fewer than the
// daemon's. Go's scheduler alone would put each request behind every busy module.
type turn struct {
	holding bool
	since   time.Time     // when it last stopped waiting
	counted time.Duration // its running time up to then
	unpaid  time.Duration // how much of that it has had no processor for
}

// errKilled unwinds a module. wazero passes an error of this type on as it is.
var errKilled = sys.NewExitError(1)

func (j *job) Check() {
	if j.ending.Load() != nil {
		panic(errKilled)
	}
	j.instance.checkStack()
	if thaw := j.machine.thaw.Load(); thaw != nil {
		j.Wait(func() {
			select {
			case <-*thaw:
			case <-j.killed:
			}
		})
	}
	if ran := time.Since(j.since); (j.holding && ran > slice) || (!j.holding && j.unpaid+ran > headStart) {
		j.Wait(func() {
			select {
			case j.machine.driver.processors <- struct{}{}:
				j.holding, j.unpaid = true, 0
			case <-j.killed:
			}
		})
	}
}

func (j *job) Wait(block func()) {
	j.rest()
	block()
	j.since = time.Now()
	if j.ending.Load() != nil {
		panic(errKilled)
	}
}

// rest gives up the processor, and counts the time since the last wait.
func (j *job) rest() {
	ran := time.Since(j.since)
	j.counted += ran
	j.machine.busy.Add(int64(ran))
	if j.holding {
		j.holding = false
		<-j.machine.driver.processors
	} else {
		j.unpaid += ran
	}
}

func (j *job) Busy() time.Duration { return j.counted + time.Since(j.since) }
