package native

import (
	"os"
	"strconv"
	"sync"
	"syscall"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/driver/seccomp"
	"github.com/fumehood/fumehood/internal/wire"
)

// monitor files each blocked call under the tag of the job that made it. The
// call returns only afterwards, so a job's denials are all in before it ends.
type monitor struct {
	supervisor *seccomp.Supervisor
	listener   *os.File
	serving    sync.WaitGroup
	ledger     keeper.Ledger
}

func newMonitor(parts *keeper.Parts, profile *seccomp.Profile) *monitor {
	m := &monitor{ledger: keeper.Ledger{NotEmpty: parts.HasDenials}}
	m.supervisor = parts.Supervisor(profile, m.denied)
	return m
}

func (m *monitor) denied(thread int, denial api.Denial) {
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

func (m *monitor) Watch(listener *os.File) {
	m.listener = listener
	m.serving.Go(func() { m.supervisor.Serve(listener) })
}

func (m *monitor) Take(origin wire.Origin) []api.Denial { return m.ledger.Take(origin.Tag) }

func (m *monitor) Close() {
	_ = m.listener.Close() // nil if the sandbox never booted
	m.serving.Wait()
	m.ledger.Clear()
}
