package browser

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
)

// turn is a lock for which one can stop waiting.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(ctx context.Context) error {
	select {
	case t <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t turn) give() { <-t }

// monitor is a lock on state whose changes can be waited for.
type monitor struct {
	mu      sync.Mutex
	changed chan struct{}
}

// update runs change under the lock, and wakes those who wait.
func (m *monitor) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
}

// await returns once holds does, which it runs under the lock.
func (m *monitor) await(ctx context.Context, holds func() bool) error {
	for {
		m.mu.Lock()
		if holds() {
			m.mu.Unlock()
			return nil
		}
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// awaitFor gives up after a time, and reports whether holds did.
func (m *monitor) awaitFor(ctx context.Context, limit time.Duration, holds func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return m.await(ctx, holds) == nil
}

// obstacle is why an action cannot go on yet, and what its timeout then says.
type obstacle string

func (o obstacle) Error() string { return string(o) }

func obstaclef(format string, args ...any) error { return obstacle(fmt.Sprintf(format, args...)) }

// persist repeats try while it meets an obstacle, or a refusal from Chromium,
// which is how a document that is being replaced shows.
func persist(ctx context.Context, try func() error) error {
	var last error
	for interval := 10 * time.Millisecond; ; interval = min(2*interval, 100*time.Millisecond) {
		err := try()
		_, blocked := errors.AsType[obstacle](err)
		switch {
		case blocked || refused(err):
			last = err
		case last != nil && err != nil && ctx.Err() != nil:
			return last
		default:
			return err
		}
		if pause(ctx, interval) != nil {
			return last
		}
	}
}

func refused(err error) bool {
	_, ok := errors.AsType[*devtools.Error](err)
	return ok
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
