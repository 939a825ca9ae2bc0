package interpreter

import (
	"sync"
	"time"

	"github.com/fumehood/fumehood/internal/guest/process"
)

// grace is how long a cell that must end has to act on its interrupt.
const grace = 5 * time.Second

// watch interrupts a cell when asked to, at its timeout, and when its caller
// leaves. In the last two cases it goes on to kill a kernel that does not heed that.
type watch struct {
	timeout    time.Duration
	left       <-chan struct{}
	interrupts chan struct{}
	begun      chan struct{}
	begin      func() // says that the kernel now takes a signal to mean this cell

	timedOut, killed bool // to be read once it has stopped
}

func newWatch(timeout time.Duration, left <-chan struct{}) *watch {
	w := &watch{timeout: timeout, left: left, interrupts: make(chan struct{}, 1), begun: make(chan struct{})}
	w.begin = sync.OnceFunc(func() { close(w.begun) })
	return w
}

func (w *watch) interrupt() {
	select {
	case w.interrupts <- struct{}{}:
	default:
	}
}

// start returns the way to stop it, after which no signal can reach a later cell.
func (w *watch) start(kernel *process.Resident) (stop func()) {
	ended := make(chan struct{})
	go w.keep(kernel, ended)
	return func() { ended <- struct{}{} }
}

func (w *watch) keep(kernel *process.Resident, ended <-chan struct{}) {
	var timeout, deadline <-chan time.Time
	if w.timeout > 0 {
		timeout = time.After(w.timeout)
	}
	begun, left, due := w.begun, w.left, false
	insist := func() { due, left, timeout, deadline = true, nil, nil, time.After(grace) }
	for {
		select {
		case <-ended:
			return
		case <-begun:
			begun = nil
		case <-w.interrupts:
			due = true
		case <-left:
			insist()
		case <-timeout:
			w.timedOut = true
			insist()
		case <-deadline:
			w.killed = true
			kernel.Kill()
		}
		if due && begun == nil {
			due = false
			kernel.Interrupt()
		}
	}
}
