package wasm

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tetratelabs/wazero/experimental"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// budget is memory that several modules draw on. With no limit it only counts.
type budget struct{ limit, used atomic.Int64 }

func (b *budget) take(size int64) bool {
	if used, limit := b.used.Add(size), b.limit.Load(); limit > 0 && used > limit {
		b.used.Add(-size)
		return false
	}
	return true
}

// askStep is how much may be taken between two questions about the host's memory.
// Asking each time would cost a short run a tenth of its time.
const askStep = int64(16 * api.MiB)

func (d *Driver) shortage() string {
	if d.Shortage == nil {
		return ""
	}
	return d.Shortage()
}

var errNoMemory = errors.New("the module's first memory is past the limit")

// memory is a module's linear memory. It is a mapping of its own, so that it
// grows with no copy, leaves no garbage, and goes back to the host at once.
type memory struct {
	job     *job
	most    uint64
	mapping []byte
	size    int64
	extra   int64 // what is counted for the instance and its stack

	started, refusedAtStart bool
}

// Allocate implements [experimental.MemoryAllocator], for the one memory of an instance.
func (m *memory) Allocate(_, most uint64) experimental.LinearMemory {
	m.most = most
	return m
}

// Reallocate returns nil to refuse, and the module's malloc then fails.
func (m *memory) Reallocate(size uint64) []byte {
	grown := m.grow(int64(size))
	m.started, m.refusedAtStart = true, !m.started && !grown
	if !grown {
		return nil
	}
	return m.mapping[:size:size]
}

func (m *memory) grow(size int64) bool {
	if !m.take(size-m.size, func() string { return m.open(size) }) {
		return false
	}
	m.size = size
	return true
}

// cover counts what an instance has on the daemon's heap, past what any may have.
func (m *memory) cover(weight int64) bool {
	const free = int64(api.MiB)
	more := weight - free - m.extra
	if more <= 0 {
		return true
	}
	if !m.take(more, m.job.machine.driver.shortage) {
		return false
	}
	m.extra += more
	return true
}

// take draws on both budgets, unless get says why the host cannot give that much.
func (m *memory) take(more int64, get func() (shortage string)) bool {
	sandbox, host := &m.job.machine.memory, &m.job.machine.driver.memory
	limit := api.Size(sandbox.limit.Load())
	if !sandbox.take(more) {
		m.deny("memory="+limit.String(), fmt.Sprintf("it was refused more memory; use less, or create the sandbox with --memory %s", 2*limit))
		return false
	}
	shortage := "the daemon's modules together have half of the host's memory"
	if host.take(more) {
		if shortage = get(); shortage == "" {
			return true
		}
		host.used.Add(-more)
	}
	sandbox.used.Add(-more)
	m.deny("host-memory", shortage+"; try again later")
	return false
}

// open makes the first bytes of the mapping usable. The rest stay out of reach,
// in case compiled code were to miss a bounds check.
func (m *memory) open(size int64) (shortage string) {
	if size/askStep > m.size/askStep {
		if shortage = m.job.machine.driver.shortage(); shortage != "" {
			return shortage
		}
	}
	var err error
	if m.mapping == nil {
		m.mapping, err = unix.Mmap(-1, 0, int(m.most)+1, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	}
	if err == nil && size > m.size {
		err = unix.Mprotect(m.mapping[m.size:size], unix.PROT_READ|unix.PROT_WRITE)
	}
	if err != nil {
		return "the host gave no more: " + err.Error()
	}
	return ""
}

func (m *memory) deny(rule, hint string) {
	m.job.Deny(api.Denial{Kind: api.DeniedMemory, Target: fmt.Sprintf("%.64s", m.job.name), Rule: rule, Hint: hint})
}

// Free may be called again.
func (m *memory) Free() {
	if m.mapping != nil {
		_ = unix.Munmap(m.mapping) // it cannot fail
	}
	m.job.machine.memory.used.Add(-m.size - m.extra)
	m.job.machine.driver.memory.used.Add(-m.size - m.extra)
	m.mapping, m.size, m.extra = nil, 0, 0
}
