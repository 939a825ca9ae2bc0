package disk

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

const (
	recentSources = 8
	// readTries is how often a file that changes while it is read is tried.
	readTries = 8
)

// Sources captures folders of the host, which others may be changing meanwhile.
type Sources struct {
	space *object.Space

	mu     sync.Mutex
	recent []source // the latest first
}

type source struct {
	path string
	tree object.ID
	top  *seen
}

// seen is an entry as it was captured. It never changes, so captures can share it.
type seen struct {
	entry    tree.Entry
	stamp    stamp // zero if a change might not show in it
	children map[string]*seen
}

type stamp struct {
	device, inode      uint64
	size, ctime, mtime int64
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{stat.Dev, stat.Ino, stat.Size, stat.Ctim.Nano(), stat.Mtim.Nano()}
}

// NewSources returns one that remembers nothing yet.
func NewSources(space *object.Space) *Sources { return &Sources{space: space} }

// Trees returns the captures that are remembered, whose objects must be kept.
func (s *Sources) Trees() (trees []object.ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, recent := range s.recent {
		trees = append(trees, recent.tree)
	}
	return trees
}

// Capture stores a folder, whose path has no links, as a bottom layer that belongs to
// uid and gid. It leaves out what hidden names, if that is set, and devices, sockets,
// extended attributes and setuid bits. Hard links become separate files.
func (s *Sources) Capture(ctx context.Context, path string, hidden func(relative string, folder bool) bool, uid, gid int) (object.ID, error) {
	isThis := func(recent source) bool { return recent.path == path }
	before := new(seen)
	s.mu.Lock()
	if i := slices.IndexFunc(s.recent, isThis); i >= 0 {
		before = s.recent[i].top
	}
	s.mu.Unlock()

	reader := sourceReader{ctx: ctx, space: s.space, hidden: hidden, uid: uint32(uid), gid: uint32(gid)}
	captured, err := reader.read(path, before)
	if errors.Is(err, api.Damaged) {
		captured, err = reader.read(path, new(seen))
	}
	if errors.Is(err, fs.ErrPermission) {
		return object.ID{}, api.Errorf(api.Forbidden, "capture %s: %v", path, err).WithHint("make it readable, or leave it out with --hide")
	} else if err != nil {
		return object.ID{}, fmt.Errorf("capture %s: %w", path, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent = slices.Insert(slices.DeleteFunc(s.recent, isThis), 0, captured)
	s.recent = slices.Delete(s.recent, min(len(s.recent), recentSources), len(s.recent))
	return captured.tree, nil
}

type sourceReader struct {
	ctx      context.Context
	space    *object.Space
	hidden   func(relative string, folder bool) bool
	uid, gid uint32
	entries  int
}

// errChanged says that an entry is not what it was a moment ago.
var errChanged = api.Errorf(api.Conflict, "it kept changing while it was read").WithHint("stop what writes to it, or leave it out with --hide")

func (r sourceReader) read(path string, before *seen) (source, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	switch {
	case errors.Is(err, unix.ELOOP):
		return source{}, api.Errorf(api.Conflict, "part of that path has become a link")
	case errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR):
		return source{}, api.Errorf(api.Invalid, "there is no such folder")
	case err != nil:
		return source{}, err
	}
	f := &folder{fd: fd}
	defer f.close()
	top, err := r.readFolder(f, before)
	if err != nil {
		return source{}, err
	}
	entry := top.entry
	entry.Opaque = true // see [newDelta]
	id, err := tree.PutTop(r.space, entry)
	return source{path, id, top}, err
}

func (r *sourceReader) describe(stat *unix.Stat_t) tree.Entry {
	e := Owners{}.describe(stat)
	e.Mode &^= unix.S_ISUID | unix.S_ISGID
	e.UID, e.GID, e.Accessed = r.uid, r.gid, e.Modified // or else reading would change the tree
	return e
}

func (r *sourceReader) readFolder(f *folder, before *seen) (*seen, error) {
	stat, statErr := f.stat(".")
	names, err := f.list()
	if err := errors.Join(statErr, err); err != nil {
		return nil, err
	}
	if r.entries += len(names); r.entries > maxEntries {
		return nil, errTooMany()
	}
	now := &seen{entry: r.describe(&stat), children: make(map[string]*seen, len(names))}
	changes := map[string]*tree.Entry{}
	for _, name := range names {
		old := before.children[name]
		found, err := r.readSteadily(f, name, old)
		if err != nil {
			return nil, f.blame(name, err)
		}
		if found == nil {
			continue
		}
		if now.children[name] = found; old == nil || (old != found && !old.entry.Equal(&found.entry)) {
			changes[name] = &found.entry
		}
	}
	for name := range before.children {
		if now.children[name] == nil {
			changes[name] = nil
		}
	}
	now.entry.Content, err = tree.Edit(r.space, before.entry.Content, changes)
	return now, err
}

// readSteadily returns nil for what is left out, or gone.
func (r *sourceReader) readSteadily(f *folder, name string, before *seen) (*seen, error) {
	for try := range readTries {
		if err := r.ctx.Err(); err != nil {
			return nil, err
		}
		found, err := r.readEntry(f, name, before)
		if _, beneath := errors.AsType[*entryError](err); err == nil || beneath {
			return found, err
		}
		// These are what a name gives once it has been removed, or become another kind.
		races := []error{api.Conflict, unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EINVAL}
		if !slices.ContainsFunc(races, func(race error) bool { return errors.Is(err, race) }) {
			return nil, err
		}
		time.Sleep(time.Millisecond << try)
	}
	return nil, errChanged
}

func (r *sourceReader) readEntry(f *folder, name string, before *seen) (found *seen, err error) {
	stat, err := f.stat(name)
	e := r.describe(&stat)
	if err != nil || e.Kind == 0 || e.Kind == tree.Whiteout || e.Kind == tree.Socket ||
		(r.hidden != nil && r.hidden(f.path(name), e.Kind == tree.Folder)) {
		return nil, ignore(err, unix.ENOENT)
	}
	if before == nil || before.entry.Kind != e.Kind {
		before = new(seen)
	}
	if e.Kind == tree.Folder {
		err = f.enter(name, func(sub *folder) (err error) { found, err = r.readFolder(sub, before); return err })
		return found, err
	}
	old := &before.entry
	unchanged := before.stamp == stampOf(&stat) && (old.Content.IsZero() || r.space.Has(old.Content))
	if unchanged && old.UID == e.UID && old.GID == e.GID {
		return before, nil
	}
	found = &seen{entry: e}
	if hasTicked(stat.Ctim) {
		found.stamp = stampOf(&stat)
	}
	switch {
	case unchanged:
		found.entry.Content, found.entry.Pieces, found.entry.Target = old.Content, old.Pieces, old.Target
	case e.Kind == tree.Symlink:
		found.entry.Target, err = f.readLink(name)
	case e.Kind == tree.File:
		err = r.readFile(f, name, stampOf(&stat), &found.entry)
	}
	return found, err
}

func (r *sourceReader) readFile(f *folder, name string, expected stamp, e *tree.Entry) error {
	// The name may be a device's by now, and merely to open one can do harm.
	pinned, err := unix.Openat(f.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(pinned)
	check := func() error {
		var stat unix.Stat_t
		if err := unix.Fstat(pinned, &stat); err != nil || (kindOf(&stat) == tree.File && stampOf(&stat) == expected) {
			return err
		}
		return errChanged
	}
	if err := check(); err != nil {
		return err
	}
	fd, err := openQuietly(unix.AT_FDCWD, "/proc/self/fd/"+strconv.Itoa(pinned), 0)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if err := tree.PutContent(r.space, e, file); err != nil {
		return err
	}
	return check()
}
