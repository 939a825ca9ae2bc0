// Package link is what the three parts of a microVM say to each other: the keeper,
// the monitor that it starts, and the first process of the monitor's machine.
//
// A saved machine holds its first process, so later monitors must keep speaking
// to every one that was released.
package link

import (
	"encoding/json"
	"io"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
	"github.com/fumehood/fumehood/internal/guest/boot"
	"github.com/fumehood/fumehood/internal/wire"
)

// The arguments that fumehood-vm is started with.
const (
	MonitorMode = "monitor"
	InitMode    = "init"
	ProbeMode   = "probe" // boot, say [Alive] on the console, and end
)

// Alive proves that a machine runs programs.
const Alive = "fumehood-vm runs"

// The machine's ports.
const (
	FilesPort = iota + 1
	CallsPort
	Ports = CallsPort
)

// Where things are.
const (
	// Shared is the folder that the monitor serves, at the same path in the machine.
	// It is beneath one that QEMU cannot enter.
	Shared = Closed + "/shared"
	Closed = "/closed"
	// LivePrefix starts the names in it beneath which the host may make changes.
	LivePrefix = "live"

	GuestProgram = "/fumehood-guest" // in the machine
	Modules      = "/modules"
)

// StateFiles are the parts of a saved machine.
var StateFiles = []string{"devices", "memory", "files"}

// Operation is what an [Order] asks for.
type Operation string

// The operations. An order with none is the keeper's usual [wire.Control].
const (
	Begin   Operation = "begin"
	Settle  Operation = "settle"
	Wake    Operation = "wake"
	Save    Operation = "save" // after Settle, and until Resume; it comes with the state files
	Resume  Operation = "resume"
	Count   Operation = "count"
	Denials Operation = "denials"
	Ping    Operation = "ping"
)

// Order goes from the keeper to the monitor, with a socket for its [Reply] as its
// first descriptor, and from the monitor to the machine.
type Order struct {
	wire.Control
	Operation Operation   `json:"operation,omitempty"`
	Start     *Start      `json:"start,omitempty"`
	Sandbox   *Sandbox    `json:"sandbox,omitempty"`
	Waking    *Waking     `json:"waking,omitempty"`
	Origin    wire.Origin `json:"origin,omitzero"`
}

// Start tells the monitor how to get a machine. It comes with the state files, and
// then with a socket for frames if the sandbox has a network.
type Start struct {
	Machine qemu.Machine
	User    [2]uint32 // QEMU's uid and gid
	// Cold has the monitor boot, and fill the state files. Otherwise it loads them.
	Cold bool
}

// Sandbox is what a machine needs to start its guest.
type Sandbox struct {
	Plan          boot.Plan  `json:"plan"`
	Setup         wire.Setup `json:"setup"`
	Limits        api.Limits `json:"limits"`
	CommandPids   int        `json:"command_pids,omitempty"`
	WritableMount bool       `json:"writable_mount,omitempty"`
	// DiskReserve, if set, is the free space that it must not take at a stroke.
	DiskReserve *api.Size `json:"disk_reserve,omitempty"`
}

// Waking refreshes what went stale while a machine stood still.
type Waking struct {
	Now     time.Time `json:"now"`
	Entropy []byte    `json:"entropy"`
	// Moved says that it was restored, so its connections lead nowhere.
	Moved bool `json:"moved,omitempty"`
}

// Reply answers an order.
type Reply struct {
	Error    *api.Error      `json:"error,omitempty"`
	Boot     boot.Reply      `json:"boot,omitzero"`
	Denials  []api.Denial    `json:"denials,omitempty"`
	Pids     int             `json:"pids,omitempty"`
	Breaches driver.Breaches `json:"breaches,omitzero"`
}

// Patience is the longest that anyone waits for a machine, as for its boot.
const Patience = 2 * time.Minute

// maxReply has room for [api.MaxDenials].
const maxReply = 64 << 10

// Read reads a reply, and returns its error.
func (r *Reply) Read(from io.Reader) error {
	if err := json.NewDecoder(io.LimitReader(from, maxReply)).Decode(r); err != nil {
		return err
	}
	if r.Error != nil {
		return r.Error
	}
	return nil
}

// The first byte of a stream says what follows.
const (
	ConnectionStream = 'c' // a daemon's connection to the guest
	OrderStream      = 'o' // an order, and its reply
)
