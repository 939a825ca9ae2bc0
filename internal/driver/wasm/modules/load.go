package modules

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
)

// idleLimit bounds the modules that stay in memory while none runs, by their size on disk.
const idleLimit = 256 * api.MiB

// entry is a module in memory. The library's lock guards all but the first three fields.
type entry struct {
	once   sync.Once
	module *Module
	err    error

	size            api.Size
	users           int
	usedAt, notedAt time.Time
}

// Load returns a module, which is the caller's until it calls release.
func (l *Library) Load(tenant, digest string) (_ *Module, release func(), err error) {
	k := key{tenant, digest}
	e, stale := l.use(k)
	e.once.Do(func() {
		l.prepare.Do(l.sweep)
		q := l.queue(tenant)
		q.loading.Lock()
		defer q.loading.Unlock()
		var size api.Size
		e.module, size, e.err = l.read(k)
		l.mu.Lock()
		defer l.mu.Unlock()
		if e.size = size; e.err != nil {
			delete(l.loaded, k)
		}
		l.unloadIdle()
	})
	if e.err != nil {
		return nil, nil, e.err
	}
	if stale {
		_, _ = l.Find(tenant, digest) // it may have left the disk, and still runs
	}
	return e.module, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		e.users--
	}, nil
}

// use also reports whether it is time to tell the disk's cache of the use.
func (l *Library) use(k key) (e *entry, stale bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.loaded == nil {
		l.loaded = map[key]*entry{}
	}
	if e = l.loaded[k]; e == nil {
		e = new(entry)
		l.loaded[k] = e
	}
	e.users++
	e.usedAt = time.Now()
	if stale = e.usedAt.Sub(e.notedAt) > time.Minute; stale {
		e.notedAt = e.usedAt
	}
	return e, stale
}

func (l *Library) read(k key) (*Module, api.Size, error) {
	if _, err := l.Find(k.tenant, k.digest); err != nil {
		return nil, 0, err
	}
	dir, _ := l.folder(k) // it was found
	size := sizeOf(dir)
	// The disk's cache does not bound these, since one that leaves it goes on running.
	if limit := cmp.Or(l.Limit, DefaultLimit); l.running(k.tenant)+size > limit {
		busy := api.Errorf(api.Busy, "compiled, the tenant's running modules would take more than %s", limit)
		busy.RetryAfter = 1
		return nil, 0, busy.WithHint("try again when one has ended; the operator raises that with --wasm-cache")
	}
	metered, err := os.ReadFile(filepath.Join(dir, meteredFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, 0, err
	}
	module, err := open(context.Background(), dir, metered)
	if err != nil {
		return nil, 0, errors.Join(api.Errorf(api.Damaged, "the cached module was damaged, and is dropped: %.200v", err).WithHint("run it again"), discard(dir))
	}
	return module, size, nil
}

func (l *Library) running(tenant string) (size api.Size) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for k, e := range l.loaded {
		if k.tenant == tenant && e.users > 0 {
			size += e.size
		}
	}
	return size
}

// unloadIdle needs the lock.
func (l *Library) unloadIdle() {
	var idle api.Size
	for _, k := range slices.SortedFunc(maps.Keys(l.loaded), func(a, b key) int { return l.loaded[b].usedAt.Compare(l.loaded[a].usedAt) }) {
		e := l.loaded[k]
		if e.users > 0 {
			continue
		}
		if idle += e.size; idle > idleLimit {
			e.module.close()
			delete(l.loaded, k)
		}
	}
}
