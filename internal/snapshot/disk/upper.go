package disk

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

const (
	// linger is how long a watch outlasts Close, so that a restart needs no scan.
	linger = 5 * time.Second
	// watchRetry is how long a folder that could not be watched is scanned instead.
	watchRetry = 10 * time.Minute
)

// Upper follows the upper layer of one overlay.
type Upper struct {
	space  *object.Space
	owners Owners
	head   atomic.Pointer[object.ID]

	mu      sync.Mutex
	path    string // the last that led to it
	mirror  *mirror
	passes  uint32
	watch   *watch
	retryAt time.Time
	closing *time.Timer
}

// NewUpper touches nothing until the first capture.
func NewUpper(space *object.Space, owners Owners) *Upper {
	u := &Upper{space: space, owners: owners, mirror: newMirror()}
	u.head.Store(new(object.ID))
	return u
}

// Head returns the tree that was last captured or restored, whose objects must be kept.
func (u *Upper) Head() object.ID { return *u.head.Load() }

// Capture stores the folder at path. Its sandbox must be frozen or stopped.
func (u *Upper) Capture(ctx context.Context, path string) (object.ID, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	top, err := u.open(path)
	if err != nil {
		return object.ID{}, err
	}
	defer top.close()
	if err := u.capture(ctx, top, false); err != nil {
		return object.ID{}, err
	}
	return u.Head(), nil
}

// open also calls off a Close.
func (u *Upper) open(path string) (*folder, error) {
	if u.closing != nil {
		u.closing.Stop()
		u.closing = nil
	}
	u.path = path
	return openTop(path)
}

func (u *Upper) capture(ctx context.Context, top *folder, stopped bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	first := u.mirror.top == nil
	if first {
		// What a killed restore staged may have links to files in here.
		if err := removeStage(top); err != nil {
			return err
		}
	}
	if u.watch != nil && !u.watch.covers(top) {
		u.endWatch() // its file system was mounted anew
	}
	if u.watch == nil && time.Now().After(u.retryAt) {
		u.watch = newWatch(top)
	}
	err := u.run(top, &pass{ctx: ctx, stopped: stopped, scan: u.watch == nil})
	if errors.Is(err, api.Damaged) && !first {
		return u.capture(ctx, top, stopped) // which stores everything again
	}
	return err
}

// run makes a pass. One that fails leaves the mirror half changed, so that is dropped.
func (u *Upper) run(top *folder, p *pass) (err error) {
	u.passes++
	p.mirror, p.space, p.owners, p.watch, p.number = u.mirror, u.space, u.owners, u.watch, u.passes
	if u.watch != nil && !u.watch.beginPass(u.mirror) {
		p.scan = true
	}
	before, revision := u.mirror.top, uint32(0)
	if before != nil {
		revision = before.revision
	}
	if err = p.run(top); err == nil && (p.top != before || p.top.revision != revision) {
		var head object.ID
		if head, err = tree.PutTop(u.space, p.top.entry); err == nil {
			u.head.Store(&head)
		}
	}
	if u.watch != nil {
		if failure := u.watch.endPass(); failure != nil {
			slog.Warn("watch a sandbox's files, which will be scanned instead", "error", failure)
			u.retryAt = time.Now().Add(watchRetry)
			u.endWatch()
		}
	}
	if err != nil {
		u.reset()
	}
	return err
}

func (u *Upper) reset() {
	u.endWatch()
	u.mirror = newMirror()
}

// Quiet reports whether it is sure that nothing changed since the last capture or
// restore. The sandbox may be running.
func (u *Upper) Quiet() bool {
	if !u.mu.TryLock() {
		return false
	}
	defer u.mu.Unlock()
	if u.watch == nil || len(u.mirror.held) > 0 || u.mirror.top.listing.suspects != nil || !u.watch.isQuiet() {
		return false
	}
	top, err := openTop(u.path)
	if err != nil {
		return false
	}
	defer top.close()
	return u.watch.covers(top)
}

// Close ends the watch soon. A later capture starts it again, and reads only the
// files that changed.
func (u *Upper) Close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.watch == nil || u.closing != nil {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(linger, func() {
		u.mu.Lock()
		defer u.mu.Unlock()
		if u.closing == timer {
			u.closing = nil
			u.endWatch()
		}
	})
	u.closing = timer
}

func (u *Upper) endWatch() {
	if u.watch != nil {
		u.watch.end(u.path, u.mirror.top)
		u.watch = nil
	}
}
