package driver

import (
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/fumehood/fumehood/api"
)

// ledgerJobs bounds a ledger, in which the denials of processes that outlive
// their job are never asked for.
const ledgerJobs = api.MaxRunningJobs + 64

// Ledger keeps a sandbox's denials by job until the daemon asks for them.
type Ledger struct {
	// NotEmpty, if set, is kept true to its name.
	NotEmpty *atomic.Bool

	mu      sync.Mutex
	entries []ledgerEntry // oldest first
}

type ledgerEntry struct {
	job     uint64
	denials []api.Denial
	pin     io.Closer
}

// Add notes a denial, unless the job has it already. pin, if not nil, keeps the
// job's key from being reused, and is closed when no longer needed.
func (l *Ledger) Add(job uint64, denial api.Denial, pin io.Closer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	i := l.index(job)
	if i < 0 {
		if len(l.entries) == ledgerJobs {
			l.remove(0)
		}
		l.entries = append(l.entries, ledgerEntry{job: job, denials: []api.Denial{denial}, pin: pin})
		l.announce()
		return
	}
	if entry := &l.entries[i]; len(entry.denials) < api.MaxDenials && !slices.Contains(entry.denials, denial) {
		entry.denials = append(entry.denials, denial)
	}
	unpin(pin)
}

// Take returns and forgets a job's denials.
func (l *Ledger) Take(job uint64) []api.Denial {
	l.mu.Lock()
	defer l.mu.Unlock()
	if i := l.index(job); i >= 0 {
		return l.remove(i)
	}
	return nil
}

// Clear forgets everything.
func (l *Ledger) Clear() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.entries) > 0 {
		l.remove(0)
	}
}

func (l *Ledger) index(job uint64) int {
	return slices.IndexFunc(l.entries, func(e ledgerEntry) bool { return e.job == job })
}

func (l *Ledger) remove(i int) []api.Denial {
	entry := l.entries[i]
	l.entries = slices.Delete(l.entries, i, i+1)
	unpin(entry.pin)
	l.announce()
	return entry.denials
}

func (l *Ledger) announce() {
	if l.NotEmpty != nil {
		l.NotEmpty.Store(len(l.entries) > 0)
	}
}

func unpin(pin io.Closer) {
	if pin != nil {
		_ = pin.Close()
	}
}
