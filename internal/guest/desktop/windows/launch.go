package windows

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// After a launcher's end, a new window is preferred to an old one of the same program
// for handOverWait, and for up to maxHandOverWaits of them while processes of the
// launcher's remain.
const (
	handOverWait     = 2 * time.Second
	maxHandOverWaits = 5
)

// launch is a program whose window is awaited.
type launch struct {
	program    string
	process    *child.Process
	before     []window
	handedOver atomic.Bool // it ended well, and no new window is expected
}

// Launch starts a program, and returns its window when that has the focus and has
// painted. A program that shows none within limit is left running.
func (m *Manager) Launch(ctx context.Context, argv, env []string, dir string, limit time.Duration) (api.Window, error) {
	before, err := m.list(ctx)
	if err != nil {
		return api.Window{}, err
	}
	process, err := start(argv, env, dir)
	if err != nil {
		return api.Window{}, err
	}
	l := &launch{program: argv[0], process: process, before: before}

	late := errors.New("no window in time")
	waiting, cancel := context.WithTimeoutCause(ctx, limit, late)
	defer cancel()
	go l.announceEnd(waiting, m.announce)
	for {
		var w api.Window
		err := m.until(waiting, func(all []window) (found bool, err error) {
			w, found = l.choose(all)
			if !found {
				err = l.failure()
			}
			return found, err
		})
		if errors.Is(err, late) {
			return api.Window{}, l.timeout(limit)
		} else if err != nil {
			return api.Window{}, err
		}
		// A first window may make way for the real one.
		if w, err = m.present(ctx, w); !errors.Is(err, api.NotFound) {
			return w, err
		}
	}
}

// announceEnd calls announce whenever the launcher's end changes what choose says.
func (l *launch) announceEnd(ctx context.Context, announce func()) {
	select {
	case <-l.process.Done():
		announce()
	case <-ctx.Done():
	}
	for range maxHandOverWaits {
		select {
		case <-time.After(handOverWait):
		case <-ctx.Done():
			return
		}
		if syscall.Kill(-l.process.PID(), 0) != nil {
			break
		}
	}
	l.handedOver.Store(l.process.Succeeded())
	announce()
}

// choose returns the program's window, by the best evidence that there is. A launcher
// may fork, or ask a running instance, which opens a window or uses one that it has.
func (l *launch) choose(all []window) (api.Window, bool) {
	// X gives the ids of a program that has ended to the next.
	isNew := func(w window) bool {
		return !w.splash && !slices.ContainsFunc(l.before, func(old window) bool { return old.id == w.id && old.PID == w.PID })
	}
	for _, likely := range []func(window) bool{
		func(w window) bool { return isNew(w) && descends(w.PID, l.process.PID()) },
		func(w window) bool { return isNew(w) && namesake(w.Class, l.program) },
		func(w window) bool { return isNew(w) && (w.PID == 0 || l.process.Succeeded()) },
		func(w window) bool { return l.handedOver.Load() && namesake(w.Class, l.program) },
	} {
		if i := slices.IndexFunc(all, likely); i >= 0 {
			return all[i].Window, true
		}
	}
	return api.Window{}, false
}

func (l *launch) failure() error {
	select {
	case <-l.process.Done():
		if !l.process.Succeeded() {
			return api.Errorf(api.CannotRun, "%s ended before it showed a window: %s", l.program, l.process.Cause())
		}
	default:
	}
	return nil
}

func (l *launch) timeout(limit time.Duration) error {
	err := api.Errorf(api.TimedOut, "%s showed no window within %s", l.program, limit)
	if cause := l.process.Cause(); cause != "" {
		return err.WithHint("it has ended: %s", cause)
	}
	return err.WithHint("it is still running, as process %d", l.process.PID())
}
