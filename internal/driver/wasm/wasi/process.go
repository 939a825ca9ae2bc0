package wasi

import (
	"crypto/rand"
	"os"
	"slices"
	"sync/atomic"
	"time"

	wasm "github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// Host is what runs a module. Each method is called on the module's goroutine.
type Host interface {
	// Check comes often. It may make the module wait, or end it with a panic.
	Check()
	// Wait runs what blocks. That must return once Killed has closed.
	Wait(func())
	Killed() <-chan struct{}
	// Busy is for how long the module has run, but for its waits.
	Busy() time.Duration
	// Print takes at most [Piece] bytes.
	Print(stderr bool, data []byte)
	Deny(api.Denial)
}

// Piece is the most that a call moves between two checks.
const Piece = 64 << 10

// Process is one run of a module. One goroutine uses it, and then closes it.
type Process struct {
	Host      Host
	Args, Env []string
	Stdin     *os.File // a pipe that the host closes at a kill, or nil for no input
	View      *View
	Workdir   string
	// KnowsWorkdir says that the module makes its paths absolute by itself.
	KnowsWorkdir bool
	// Descriptors is how many more files all modules together may open.
	Descriptors *atomic.Int64

	memory   wasm.Memory
	files    []*file
	identity identity
}

// Close releases what the module left open.
func (p *Process) Close() {
	for _, f := range p.files {
		p.release(f)
	}
	p.files = nil
	p.identity.leave()
}

func (p *Process) exit(a args) error { panic(sys.NewExitError(a.u32(0))) }

func (p *Process) putSizes(list []string, a args) error {
	size := len(list)
	for _, text := range list {
		size += len(text)
	}
	p.put32(a.u32(0), len(list))
	p.put32(a.u32(1), size)
	return nil
}

func (p *Process) putList(list []string, a args) error {
	address := a.u32(1)
	for i, text := range list {
		p.put32(a.u32(0)+4*uint32(i), int(address))
		address += uint32(copy(p.at(address, uint32(len(text)+1)), text+"\x00"))
	}
	return nil
}

func (p *Process) random(a args) error {
	for piece := range slices.Chunk(p.at(a.u32(0), a.u32(1)), Piece) {
		p.Host.Check()
		_, _ = rand.Read(piece) // it never fails
	}
	return nil
}

const (
	clockReal = iota
	clockMonotonic
	clockProcess
	clockThread
)

// epoch is where the monotonic clock starts. Go's runtime takes zero for a broken one.
var epoch = time.Now().Add(-time.Second)

func (p *Process) now(clock uint32) (time.Duration, error) {
	switch clock {
	case clockReal:
		return time.Duration(time.Now().UnixNano()), nil
	case clockMonotonic:
		return time.Since(epoch), nil
	case clockProcess, clockThread:
		return p.Host.Busy(), nil
	}
	return 0, unix.EINVAL
}

func (p *Process) clockTime(a args) error {
	now, err := p.now(a.u32(0))
	p.put64(a.u32(2), int64(now))
	return err
}

func (p *Process) clockResolution(a args) error {
	_, err := p.now(a.u32(0))
	p.put64(a.u32(1), 1)
	return err
}
