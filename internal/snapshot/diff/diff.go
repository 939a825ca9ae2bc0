// Package diff compares the files of a sandbox at two points, with no mount, at a
// cost that follows what differs.
package diff

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/disk"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// Volume is one overlay of a sandbox.
type Volume struct {
	Path    string      // where it is mounted
	Folders []string    // real layers, bottom first
	Trees   []object.ID // the layers above those, bottom first
	Owners  disk.Owners // of Folders
	Public  bool        // of Folders, only what everyone may read is there
	Project bool        // .gitignore applies, and the first tree is the source
}

// State is a sandbox's files at one point.
type State []Volume

// Options narrow a comparison.
type Options struct {
	Paths   []string // only these and what is beneath them; a relative one starts at each project
	Ignored bool     // also what a project's .gitignore leaves out, and .git
	Git     bool     // also .git
	Covered []string // where something else is mounted
	Limit   int      // of the changes that List returns
}

// maxChanges bounds a list that has no limit of its own.
const maxChanges = 2_000_000

// Difference is a path that is not the same in two states.
type Difference struct {
	Path     string // inside the sandbox
	Relative string // to its volume
	Old, New *Node
	Implied  bool // a folder that was added or deleted with what is in it, which git would not list
	Cut      bool // a folder too deep to look into
}

// Change describes the difference.
func (d Difference) Change() api.Change {
	switch {
	case d.Old == nil:
		return api.Change{Path: d.Path, Change: api.Added, Folder: d.New.IsFolder()}
	case d.New == nil:
		return api.Change{Path: d.Path, Change: api.Deleted, Folder: d.Old.IsFolder()}
	}
	return api.Change{Path: d.Path, Change: api.Modified, Folder: d.New.IsFolder()}
}

// Whole fails for a difference that does not say all.
func (d Difference) Whole() error {
	if d.Cut {
		return api.Errorf(api.TooLarge, "%.80q has paths of over %d bytes", d.Path, maxPath).WithHint("name the paths that you want")
	}
	return nil
}

// List returns what differs, by path. Of the folders that were added or deleted it
// has only the empty ones.
func List(ctx context.Context, objects object.Getter, from, to State, o Options) (changes []api.Change, more bool, err error) {
	if o.Limit <= 0 {
		o.Limit = maxChanges
	}
	enough := errors.New("enough")
	changes = []api.Change{}
	err = Walk(ctx, objects, from, to, o, func(d Difference) error {
		if d.Implied {
			return nil
		}
		if more = len(changes) == o.Limit; more {
			return enough
		}
		changes = append(changes, d.Change())
		return nil
	})
	if err != nil && !more {
		return nil, false, err
	}
	slices.SortFunc(changes, func(a, b api.Change) int { return strings.Compare(a.Path, b.Path) })
	return changes, more, nil
}

// Walk visits what differs, a folder before what is in it. The nodes of real
// folders can be read only during the visit.
func Walk(ctx context.Context, objects object.Getter, from, to State, o Options, visit func(Difference) error) error {
	var mounts []string
	for _, volume := range slices.Concat(from, to) {
		mounts = append(mounts, volume.Path)
	}
	slices.Sort(mounts)
	mounts = slices.Compact(mounts)
	for _, mount := range mounts {
		before, after := from.at(mount), to.at(mount)
		w := walker{ctx: ctx, objects: objects, mount: mount, options: o, visit: visit}
		for _, covered := range slices.Concat(o.Covered, mounts) {
			if relative, ok := Beneath(mount, path.Clean(covered)); ok && relative != "." {
				w.covered = append(w.covered, relative)
			}
		}
		if w.choose(before.Project || after.Project) {
			if err := w.compare(before, after); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s State) at(mount string) Volume {
	if i := slices.IndexFunc(s, func(v Volume) bool { return v.Path == mount }); i >= 0 {
		return s[i]
	}
	return Volume{Path: mount}
}

// Beneath returns a clean path relative to a folder that it is in, or is.
func Beneath(folder, name string) (relative string, ok bool) {
	switch {
	case name == folder:
		return ".", true
	case folder == ".":
		return name, true
	case folder == "/":
		return strings.CutPrefix(name, "/")
	case len(name) > len(folder) && name[len(folder)] == '/' && strings.HasPrefix(name, folder):
		return name[len(folder)+1:], true
	}
	return "", false
}

// Within reports whether a clean path is a folder, or is beneath it.
func Within(folder, name string) bool {
	_, ok := Beneath(folder, name)
	return ok
}
