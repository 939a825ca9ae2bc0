package apply

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// fewFiles is how many are synced one by one. Past that it is faster to sync their
// whole file system, whatever else that has to write.
const fewFiles = 64

// prepare puts all that is new in the stage and all that goes in the backup, durably,
// and returns the steps that swap them.
func (t *transaction) prepare(p *plan) (steps []step, err error) {
	items := slices.DeleteFunc(p.sorted(), func(it *item) bool { return !it.writes() })
	if len(items) == 0 {
		return nil, nil
	}
	if err := p.source.at("mkdir", t.stage(), func(top int, base string) error { return unix.Mkdirat(top, base, 0o700) }); err != nil {
		return nil, err
	}
	// What goes for good goes first, and a folder after what is in it.
	for _, it := range slices.Backward(items) {
		if it.want.Kind == 0 {
			steps = append(steps, step{Action: takeOut, Path: name(it.path), File: identify(it.stat)})
		}
	}
	staged, backups := []string{".", t.stage()}, map[string]bool{}
	for _, it := range items {
		if err := errors.Join(p.ctx.Err(), t.reached()); err != nil {
			return nil, err
		}
		st := step{Action: takeOut, Path: name(it.path), File: identify(it.stat)}
		if it.host.Kind == tree.Folder && it.want.Kind == tree.Folder {
			st.Action, st.Modes = chmod, [2]uint32{it.stat.Mode & 0o7777, it.want.Mode | it.stat.Mode&setID}
			steps = append(steps, st)
			continue
		}
		if err := t.backUp(p, it, backups); err != nil {
			return nil, err
		}
		if it.want.Kind == 0 {
			continue
		}
		if it.host.Kind != 0 {
			steps = append(steps, st)
		}
		file := t.staged(len(steps))
		if st.File, err = p.create(file, it); err != nil {
			return nil, err
		}
		st.Action = putIn
		if steps = append(steps, st); it.want.Kind != tree.Symlink {
			staged = append(staged, file)
		}
	}
	return steps, errors.Join(
		syncAll(staged, func(name string) (*os.File, error) { return p.source.open(name, unix.O_RDONLY|unix.O_NONBLOCK) }),
		syncAll(slices.Collect(maps.Keys(backups)), os.Open))
}

// create makes what an item is to be. It has the owner of what it replaces, or else the source's.
func (p *plan) create(file string, it *item) (identity, error) {
	s, mode := p.source, it.want.Mode
	uid, gid := s.uid, s.gid
	if it.host.Kind != 0 {
		uid, gid = int(it.stat.Uid), int(it.stat.Gid)
	}
	flags := unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	var err error
	switch it.want.Kind {
	case tree.Symlink:
		flags, err = unix.O_PATH, s.at("link", file, func(stage int, base string) error { return unix.Symlinkat(it.node.Target, stage, base) })
	case tree.Folder:
		flags, err = unix.O_DIRECTORY, s.at("mkdir", file, func(stage int, base string) error { return unix.Mkdirat(stage, base, 0o700) })
	}
	if err != nil {
		return identity{}, err
	}
	made, err := s.open(file, flags)
	if err != nil {
		return identity{}, err
	}
	defer made.Close()
	if it.want.Kind == tree.File {
		if err := tree.WriteContent(p.objects, it.node.Entry, made); err != nil {
			return identity{}, err
		}
	}
	var stat unix.Stat_t
	fd := int(made.Fd())
	if err = unix.Fstat(fd, &stat); err == nil && (int(stat.Uid) != uid || int(stat.Gid) != gid) {
		// A rootless daemon has no id for some owners, and what it writes is then its user's.
		if err = unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH); errors.Is(err, unix.EINVAL) {
			err = nil
		}
	}
	if it.want.Kind == tree.Folder {
		mode |= stat.Mode & unix.S_ISGID // from the source
	}
	if err == nil && it.want.Kind != tree.Symlink {
		err = unix.Fchmod(fd, mode)
	}
	if err != nil {
		return identity{}, &fs.PathError{Op: "set the owner and mode of", Path: path.Join(s.path, it.path), Err: err}
	}
	// Over a network, a file's time is not final until it is closed.
	if err := made.Close(); err != nil {
		return identity{}, err
	}
	stat, err = s.stat(file)
	return identify(stat), err
}

// backUp copies what an item replaces to its path inside the sandbox, and notes what to sync.
func (t *transaction) backUp(p *plan, it *item, written map[string]bool) error {
	if it.host.Kind != tree.File && it.host.Kind != tree.Symlink {
		return nil
	}
	backup := filepath.Join(t.path(backupDir), p.Now.Path, it.path)
	if err := os.MkdirAll(filepath.Dir(backup), 0o700); err != nil {
		return err
	}
	for dir := filepath.Dir(backup); dir != t.path(""); dir = filepath.Dir(dir) {
		written[dir] = true
	}
	if it.host.Kind == tree.Symlink {
		target, err := p.source.readLink(it.path)
		if err != nil {
			return err
		}
		return os.Symlink(target, backup)
	}
	file, err := os.OpenFile(backup, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(it.host.Mode).Perm()|0o400)
	if err != nil {
		return err
	}
	written[backup] = true
	return errors.Join(p.source.copyFile(file, it.path), file.Close())
}

// syncSteps makes the renames of steps durable.
func syncSteps(s *source, steps []step) error {
	folders := map[string]bool{}
	for _, st := range steps {
		if folders[path.Dir(string(st.Path))] = true; st.Action == chmod {
			folders[string(st.Path)] = true
		}
	}
	return syncAll(slices.Collect(maps.Keys(folders)), func(name string) (*os.File, error) { return s.open(name, unix.O_DIRECTORY) })
}

// syncAll syncs those that are there of some files on one file system.
func syncAll(names []string, open func(string) (*os.File, error)) error {
	for _, name := range names {
		file, err := open(name)
		if isAbsent(err) {
			continue
		} else if err != nil {
			return err
		}
		if len(names) > fewFiles {
			return errors.Join(os.NewSyscallError("syncfs", unix.Syncfs(int(file.Fd()))), file.Close())
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return nil
}
