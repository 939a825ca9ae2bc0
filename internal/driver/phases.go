package driver

import "time"

// Phases is where the time of a start went. The rest of it is allocation.
type Phases struct {
	Filesystem, Runtime, Network time.Duration
}

// Add adds another's times.
func (p *Phases) Add(other Phases) {
	p.Filesystem += other.Filesystem
	p.Runtime += other.Runtime
	p.Network += other.Network
}

// Stopwatch shares out time among phases. Its zero value needs a Reset.
type Stopwatch struct{ mark time.Time }

// Reset gives the time until now to no phase.
func (w *Stopwatch) Reset() { w.mark = time.Now() }

// Lap adds the time since the last Lap or Reset to a phase.
func (w *Stopwatch) Lap(phase *time.Duration) {
	now := time.Now()
	*phase += now.Sub(w.mark)
	w.mark = now
}
