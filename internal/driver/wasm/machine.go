package wasm

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasi"
	"github.com/fumehood/fumehood/internal/wire"
)

// machine is a sandbox's mounts, limits and jobs.
type machine struct {
	driver          *Driver
	id, tenant, dir string
	view            wasi.View
	done            chan struct{}
	stop            sync.Once
	running         sync.WaitGroup

	memory       budget
	busy         atomic.Int64 // nanoseconds
	outputBudget int64
	outputLeft   atomic.Int64
	thaw         atomic.Pointer[chan struct{}] // set while it is frozen

	mu      sync.Mutex
	limits  api.Limits
	jobs    []*job // oldest first
	live    int    // those that have not ended
	stopped bool
}

func (m *machine) ID() string                     { return m.id }
func (m *machine) Phases() driver.Phases          { return driver.Phases{} }
func (m *machine) Done() <-chan struct{}          { return m.done }
func (m *machine) Cause() string                  { return "" }
func (m *machine) Writes() string                 { return m.dir }
func (m *machine) HandOver(context.Context) error { return nil } // files are their mount's owner's from the start

// Breaches stay at zero, since each denial is known to be one job's.
func (m *machine) Breaches() driver.Breaches { return driver.Breaches{} }

func (m *machine) Connect(context.Context) (wire.Conn, error) {
	select {
	case <-m.done:
		return nil, errStopped
	default:
	}
	near, far := newPipe(m.done)
	go wire.Serve(far, m.serve)
	return near, nil
}

var errStopped = api.Errorf(api.Conflict, "the sandbox was stopped")

func (m *machine) Tap(context.Context) (driver.Tap, error) {
	return nil, m.driver.refusal("a network", driver.GateNetwork)
}

// Freeze takes hold of each module at its next check, and so before any further call.
func (m *machine) Freeze(_ context.Context, frozen bool) error {
	if frozen {
		m.thaw.CompareAndSwap(nil, new(make(chan struct{})))
	} else if thaw := m.thaw.Swap(nil); thaw != nil {
		close(*thaw)
	}
	return nil
}

func (m *machine) Stop(context.Context, bool) error {
	m.stop.Do(func() {
		m.mu.Lock()
		m.stopped = true
		jobs := slices.Clone(m.jobs)
		m.mu.Unlock()
		close(m.done)
		for _, j := range jobs {
			j.kill(ending{signal: unix.SIGKILL})
		}
		m.running.Wait()
		for _, j := range jobs {
			j.streams.Discard()
		}
		m.view.Close()
	})
	return nil
}

func (m *machine) Limit(_ context.Context, limits api.Limits) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.limits = limits
	m.memory.limit.Store(int64(limits.Memory))
	return nil
}

func (m *machine) Usage(context.Context) (driver.Usage, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return driver.Usage{
		Memory: api.Size(m.memory.used.Load()), CPUSeconds: time.Duration(m.busy.Load()).Seconds(), Pids: m.live, Written: api.Size(m.view.Written.Load()),
	}, nil
}

func (m *machine) Blocked(_ context.Context, origin wire.Origin) ([]api.Denial, error) {
	j, err := m.find(origin.PID)
	if err != nil {
		return nil, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	denials := j.denials
	j.denials = nil
	return denials, nil
}
