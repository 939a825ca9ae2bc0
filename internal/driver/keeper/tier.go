package keeper

import (
	"encoding/json"
	"os"
	"sync/atomic"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/driver/rootfs"
	"github.com/fumehood/fumehood/internal/guest/boot"
	"github.com/fumehood/fumehood/internal/wire"
)

// Tier says what to do inside a sandbox's new namespaces. It runs in the keeper.
type Tier func(*Parts) (*Launch, error)

// Parts are what the keeper has made for a sandbox.
type Parts struct {
	Spec *driver.Spec
	// Tools is what the tier's driver gave to [Client.Start], as JSON.
	Tools   json.RawMessage
	IDs     rootfs.IDs
	Trees   *rootfs.Trees
	Cgroup  cgroup.Group
	CPUs    []int  // those chosen for it; empty without a CPU limit
	Scratch string // a path, in the keeper's folder, that is this sandbox's to use
	// HasDenials must be true whenever [Monitor.Take] may have something to return.
	HasDenials *atomic.Bool

	// Control is the first process's socket, which the keeper sends on too.
	Control *os.File
	// Netns is its network namespace, until it has started.
	Netns *os.File

	attached []*os.File
	memory   *atomic.Int64
}

// Attach sends a mount along with the plan, and returns how the plan names it.
func (p *Parts) Attach(tree *os.File) *boot.Mount {
	p.attached = append(p.attached, tree)
	return &boot.Mount{Tree: len(p.attached)}
}

// Launch is how a tier starts a sandbox.
type Launch struct {
	Plan  boot.Plan
	Setup wire.Setup
	// Limits bind the sandbox as a whole, with whatever the tier itself needs.
	Limits api.Limits
	// CommandPids, if not zero, has a cgroup limit the threads of commands alone.
	CommandPids int
	// Relimit returns those two for other limits. It is nil if they cannot change.
	Relimit func(api.Limits) (whole api.Limits, commandPids int)
	Monitor Monitor
	// Wiring is how its traffic is captured, if it is proxied.
	Wiring capture.Wiring
	// Kernel is set if the sandbox has one of its own.
	Kernel Kernel
	// Virtual is set if the first process is not the guest, but runs a machine that has it.
	Virtual Virtual
}

// Virtual is a machine that hides its processes and its memory from the host.
// None of its methods waits long for it.
type Virtual interface {
	// Begin takes the place of the setup, and returns how the guest's boot went.
	Begin() (boot.Reply, error)
	// Settle stops its processes and has it write out what it holds of its files.
	Settle()
	// Wake undoes that, and sets its clock.
	Wake()
	Breaches() driver.Breaches
	// Pids is its last count of processes. It waits for nothing, as the watchdog asks.
	Pids() int
}

// Kernel saves a sandbox's processes.
type Kernel interface {
	// Save pauses them, and fills dir. If it fails they run on. pid is the first process.
	Save(pid int, dir string) error
	Resume(pid int) error
}

// Monitor learns what a sandbox is denied.
type Monitor interface {
	// Watch begins once the plan is carried out. The monitor owns the filter's listener.
	Watch(listener *os.File)
	// Take returns and forgets the denials of one job.
	Take(wire.Origin) []api.Denial
	Close()
}
