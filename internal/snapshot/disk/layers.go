package disk

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

const (
	// Of the layers that nothing holds, the last used are kept within these bounds.
	spareLayers = 4
	spareSize   = 2 * api.GiB
	// deltaTries is how many layers are tried as the base of a delta, which may be
	// one part in deltaShare of that.
	deltaTries = 4
	deltaShare = 4
	// syncDelay is long enough that the kernel has written most of a layer by itself.
	syncDelay = 40 * time.Second
)

// Layers is one tenant's unpacked trees, which its sandboxes share as lower layers.
type Layers struct {
	dir   string
	space *object.Space

	mu       sync.Mutex
	layers   map[string]*layer          // by name
	holds    map[string]map[string]bool // holders' names of layers
	building map[recipe]chan struct{}   // closed when it is over
	syncing  *time.Timer
}

// OpenLayers removes what was half made in dir, and makes again what a power cut may have harmed.
func OpenLayers(dir string, space *object.Space) (*Layers, error) {
	l := &Layers{dir: dir, space: space, layers: map[string]*layer{}, holds: map[string]map[string]bool{}, building: map[recipe]chan struct{}{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	l.mu.Lock()
	defer l.mu.Unlock()
	for i := 0; i < len(entries) && err == nil; i++ {
		err = l.load(entries[i].Name())
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *Layers) load(name string) error {
	path := filepath.Join(l.dir, name)
	if strings.HasPrefix(name, draftPrefix) {
		return removeAll(path)
	}
	r, ok := parseRecipe(name)
	if !ok {
		return nil // another release's
	}
	if found, trusted := readRecord(path); trusted {
		l.add(&layer{recipe: r, record: found})
		return nil
	}
	if err := removeAll(path); err != nil {
		return err
	}
	defer l.space.Hold()()
	if made, err := r.build(context.Background(), l.dir, l.space, math.MaxInt64/2); err != nil {
		slog.Warn("unpack a snapshot again after a power cut", "tree", r.tree, "error", err)
	} else {
		l.add(made)
	}
	return nil
}

// add needs the lock.
func (l *Layers) add(made *layer) {
	l.layers[made.name()] = made
	if made.Boot != "" && l.syncing == nil {
		l.syncing = time.AfterFunc(syncDelay, func() {
			if err := l.sync(); err != nil && !errors.Is(err, fs.ErrNotExist) {
				slog.Warn("sync unpacked snapshots, which will be unpacked again after a reboot", "error", err)
			}
		})
	}
}

// sync makes the layers last past this boot.
func (l *Layers) sync() error {
	l.mu.Lock()
	before := maps.Clone(l.layers)
	l.syncing = nil
	l.mu.Unlock()
	top, err := openTop(l.dir)
	if err != nil {
		return err
	}
	defer top.close()
	if err := unix.Syncfs(top.fd); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for name, synced := range before {
		if l.layers[name] == synced && synced.Boot != "" {
			synced.Boot = ""
			err = errors.Join(err, synced.write(filepath.Join(l.dir, name)))
		}
	}
	return err
}

// Unpack returns folders, bottom first, that as layers of an overlay equal a tree.
// They stay until holder is released.
func (l *Layers) Unpack(ctx context.Context, tree object.ID, owners Owners, holder string) ([]string, error) {
	whole := recipe{owners: owners.canonical(), tree: tree}
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		if folders := l.take(whole, holder); folders != nil {
			return folders, nil
		}
		var err error
		if over := l.building[whole]; over == nil {
			err = l.build(ctx, whole)
		} else {
			l.mu.Unlock()
			select {
			case <-over:
			case <-ctx.Done():
				err = ctx.Err()
			}
			l.mu.Lock()
		}
		if err != nil {
			return nil, err
		}
	}
}

// take holds the layers of a tree, if they are there. It needs the lock.
func (l *Layers) take(whole recipe, holder string) (folders []string) {
	for _, found := range l.layers {
		if found.owners != whole.owners || found.tree != whole.tree {
			continue
		}
		stack := []*layer{found}
		if !found.base.IsZero() {
			stack = []*layer{l.layers[found.beneath().name()], found}
		}
		if stack[0] == nil {
			continue
		}
		for _, part := range stack {
			part.used = time.Now()
			l.hold(holder, part.name())
			folders = append(folders, filepath.Join(l.dir, part.name(), filesName))
		}
		break
	}
	return folders
}

// build adds a layer for a tree. It needs the lock, and lets go of it meanwhile.
func (l *Layers) build(ctx context.Context, whole recipe) error {
	over, holder := make(chan struct{}), rand.Text()
	var bases []*layer
	for _, base := range l.byUse() {
		if base.owners == whole.owners && base.base.IsZero() && !base.tree.IsZero() && len(bases) < deltaTries {
			bases = append(bases, base)
			l.hold(holder, base.name())
		}
	}
	l.building[whole] = over
	l.mu.Unlock()

	var made *layer
	for i := 0; i < len(bases) && made == nil; i++ {
		near := recipe{whole.owners, whole.tree, bases[i].tree}
		if delta, err := near.build(ctx, l.dir, l.space, bases[i].Size/deltaShare); err == nil {
			made = delta
		}
	}
	var err error
	if made == nil { // if a delta failed for more than its size, this says why
		made, err = whole.build(ctx, l.dir, l.space, 0)
	}

	l.mu.Lock()
	delete(l.building, whole)
	delete(l.holds, holder)
	if close(over); err == nil {
		l.add(made)
	}
	return err
}

// byUse returns the layers, the last used first. It needs the lock.
func (l *Layers) byUse() []*layer {
	return slices.SortedFunc(maps.Values(l.layers), func(a, b *layer) int { return b.used.Compare(a.used) })
}

func (l *Layers) hold(holder, name string) {
	if l.holds[holder] == nil {
		l.holds[holder] = map[string]bool{}
	}
	l.holds[holder][name] = true
}

// Retain holds folders that an earlier daemon unpacked.
func (l *Layers) Retain(holder string, folders []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, path := range folders {
		l.hold(holder, filepath.Base(filepath.Dir(path)))
	}
}

// Release ends all of a holder's holds.
func (l *Layers) Release(holder string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holds, holder)
}

// Sweep removes the layers that nothing holds: all, or all but the last few.
func (l *Layers) Sweep(all bool) error {
	drafts, err := l.retire(all)
	if len(drafts) == 0 {
		return err
	}
	// After a power cut, no layer may have its name and lack its files.
	top, syncErr := openTop(l.dir)
	if syncErr == nil {
		syncErr = unix.Fsync(top.fd)
		top.close()
	}
	for i := 0; i < len(drafts) && syncErr == nil; i++ {
		err = errors.Join(err, removeAll(drafts[i]))
	}
	return errors.Join(err, syncErr)
}

// retire makes drafts of the layers to remove.
func (l *Layers) retire(all bool) (drafts []string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kept := map[string]bool{}
	for _, names := range l.holds {
		maps.Copy(kept, names)
	}
	count, room := 0, spareSize
	for _, spare := range l.byUse() {
		if kept[spare.name()] {
			continue
		}
		stack, size := []string{spare.name()}, spare.Size
		if base := l.layers[spare.beneath().name()]; !spare.base.IsZero() && base != nil && !kept[base.name()] {
			stack, size = append(stack, base.name()), size+base.Size
		}
		if !all && count < spareLayers && size <= room {
			count, room = count+1, room-size
			for _, name := range stack {
				kept[name] = true
			}
		}
	}
	for name := range l.layers {
		if kept[name] {
			continue
		}
		draft := filepath.Join(l.dir, draftPrefix+rand.Text())
		if err := ignore(os.Rename(filepath.Join(l.dir, name), draft), fs.ErrNotExist); err != nil {
			return drafts, err
		}
		delete(l.layers, name)
		drafts = append(drafts, draft)
	}
	return drafts, nil
}

// Size is about what the layers take on disk.
func (l *Layers) Size() (size api.Size) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.layers {
		size += each.Size
	}
	return size
}

// Trees returns the trees that are unpacked, whose objects must be kept.
func (l *Layers) Trees() (trees []object.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, each := range l.layers {
		trees = append(trees, each.tree)
	}
	return trees
}
