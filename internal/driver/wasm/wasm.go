// Package wasm is the tier with no process: its commands are WebAssembly modules,
// which run in the daemon on wazero. A machine serves the part of the guest's
// protocol that is about jobs, so they take the same path as on any tier.
package wasm

import (
	"context"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/wasm/modules"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasi"
)

const defaultMemory = 512 * api.MiB

// How many modules can be running or waiting at once.
const (
	maxJobs       = 256
	maxTenantJobs = 64
)

// Driver runs modules. Its fields must not change once it is used.
type Driver struct {
	Modules *modules.Library
	// Python is a folder that scripts/wasi-python.sh filled, or empty.
	Python string
	// Root says that the daemon is the host's root, and can act as any user.
	Root bool
	// Shortage, if set, says why the host has no memory to spare, or is empty.
	Shortage func() string

	once     sync.Once
	features driver.Features
	programs map[string]*program

	// What all sandboxes share, so that they leave the daemon enough.
	processors  chan struct{}
	memory      budget
	descriptors atomic.Int64
	printed     atomic.Int64 // bytes, since the host was last seen to have memory

	mu      sync.Mutex
	jobs    int
	tenants map[string]int // their jobs
}

func (d *Driver) prepare() {
	d.processors, d.tenants = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)-1)), map[string]int{}
	var host unix.Sysinfo_t
	var files unix.Rlimit
	_, _ = unix.Sysinfo(&host), unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // neither can fail
	d.memory.limit.Store(int64(host.Totalram) * int64(host.Unit) / 2)
	d.descriptors.Store(int64(min(files.Cur/4, maxJobs*wasi.MaxFiles)))
	d.programs = d.builtIn()
	d.features = d.describe()
}

// Probe implements [driver.Driver].
func (d *Driver) Probe(context.Context) (driver.Features, error) {
	d.once.Do(d.prepare)
	return d.features, nil
}

// Start implements [driver.Driver]. It only opens the mounts.
func (d *Driver) Start(_ context.Context, spec driver.Spec) (driver.Machine, error) {
	d.once.Do(d.prepare)
	m := &machine{driver: d, id: spec.ID, tenant: spec.Tenant, dir: spec.Dir, limits: spec.Limits, done: make(chan struct{})}
	m.view = wasi.View{Hidden: spec.Hidden, Reserve: spec.DiskReserve, ReserveOf: filepath.Dir(spec.Dir), AsOwners: d.Root, Written: new(atomic.Int64)}
	for _, mount := range spec.Mounts {
		if err := m.view.Mount(mount); err != nil {
			m.view.Close()
			return nil, err
		}
	}
	m.view.Cover()
	m.memory.limit.Store(int64(spec.Memory))
	m.outputBudget = spec.OutputBudget()
	m.outputLeft.Store(m.outputBudget)
	return m, nil
}

// Recover implements [driver.Driver]. No module outlives its daemon.
func (d *Driver) Recover(context.Context) ([]driver.Machine, error) { return nil, nil }

// OpenWrites implements [driver.Driver].
func (d *Driver) OpenWrites(context.Context, driver.Spec) (string, func(), error) {
	return "", nil, d.refusal("a snapshot", driver.GateSnapshots)
}

func (d *Driver) refusal(what, gate string) error {
	d.once.Do(d.prepare)
	return driver.Refusal(what, d.features.Lack(gate))
}

// admit counts a job, until leave is called.
func (d *Driver) admit(tenant string) (leave func(), err error) {
	// The daemon keeps the output of ended jobs, in any number of sandboxes.
	if d.printed.Load() > askStep {
		if shortage := d.shortage(); shortage != "" {
			return nil, &api.Error{Code: api.Busy, Message: shortage, Hint: "remove some sandboxes, or try again later", RetryAfter: 5}
		}
		d.printed.Store(0)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.jobs >= maxJobs || d.tenants[tenant] >= maxTenantJobs {
		busy := api.Errorf(api.Busy, "too many modules are running: a tenant may have %d, and all together %d", maxTenantJobs, maxJobs)
		busy.RetryAfter = 1
		return nil, busy.WithHint("try again when one has ended")
	}
	d.jobs++
	d.tenants[tenant]++
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.jobs--
		d.tenants[tenant]--
	}, nil
}
