package seccomp

import (
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/wire"
)

// Monitor files each blocked call under the tag of the job that made it. The
// call returns only afterwards, so a job's denials are all in before it ends.
type Monitor struct {
	supervisor *Supervisor
	listener   *os.File
	serving    sync.WaitGroup
	ledger     driver.Ledger
}

// NewMonitor takes over the supervisor's denials. hasDenials, if not nil, is kept
// true to its name.
func NewMonitor(supervisor *Supervisor, hasDenials *atomic.Bool) *Monitor {
	m := &Monitor{supervisor: supervisor, ledger: driver.Ledger{NotEmpty: hasDenials}}
	supervisor.Denied = m.denied
	return m
}

func (m *Monitor) denied(thread int, denial api.Denial) {
	tag, err := os.Open("/proc/" + strconv.Itoa(thread) + "/ns/uts")
	if err != nil {
		return // it was killed while it waited
	}
	info, err := tag.Stat()
	if err != nil {
		_ = tag.Close()
		return
	}
	m.ledger.Add(info.Sys().(*syscall.Stat_t).Ino, denial, tag)
}

// Watch serves a filter's listener, and owns it.
func (m *Monitor) Watch(listener *os.File) {
	m.listener = listener
	m.serving.Go(func() { m.supervisor.Serve(listener) })
}

// Take returns and forgets the denials of one job.
func (m *Monitor) Take(origin wire.Origin) []api.Denial { return m.ledger.Take(origin.Tag) }

// Close ends the watch.
func (m *Monitor) Close() {
	_ = m.listener.Close() // nil if the sandbox never booted
	m.serving.Wait()
	m.ledger.Clear()
}
