package apply

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/diff"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// Bounds on one apply to a mount.
const (
	maxItems    = 500_000
	maxFileSize = 64 << 30 // a sparse file costs the sandbox nothing, and is read in full here
)

// A plan is what an apply would do to one source. Making it changes nothing.
type plan struct {
	Mount
	ctx           context.Context
	objects       object.Getter
	request       api.Apply
	source        *source
	captured, now *diff.View
	past          map[string]state // what earlier applies left, where that is not what was captured
	named         []string         // relative to the mount, as all paths here
	guard         guard

	items     map[string]*item
	heldBack  []api.HeldBack
	conflicts []string
}

// An item is a path that is to have a new state, or has it already.
type item struct {
	path       string
	node       *diff.Node
	want, host state
	stat       unix.Stat_t // on the host
	implied    bool        // a folder that comes or goes with what is in it
}

func (it *item) writes() bool { return it.host != it.want }

func (it *item) change(inside string) api.Change {
	switch {
	case it.host.Kind == 0:
		return api.Change{Path: inside, Change: api.Added, Folder: it.want.Kind == tree.Folder}
	case it.want.Kind == 0:
		return api.Change{Path: inside, Change: api.Deleted, Folder: it.host.Kind == tree.Folder}
	}
	return api.Change{Path: inside, Change: api.Modified, Folder: it.want.Kind == tree.Folder}
}

func openPlan(ctx context.Context, objects object.Getter, mount Mount, past map[string]state, request api.Apply) (p *plan, err error) {
	p = &plan{Mount: mount, ctx: ctx, objects: objects, request: request, past: past, items: map[string]*item{}}
	for _, name := range request.Paths {
		if relative, ok := p.relative(name); ok {
			p.named = append(p.named, relative)
		}
	}
	if p.captured, err = diff.Open(objects, mount.Captured); err != nil {
		return nil, err
	}
	if p.now, err = diff.Open(objects, mount.Now); err != nil {
		return nil, err
	}
	if p.source, err = openSource(mount.Source); isAbsent(err) {
		err = api.Errorf(api.Conflict, "nothing was applied: %s is no longer a folder, or a link leads to it", mount.Source)
	}
	return p, err
}

func (p *plan) close() {
	p.captured.Close()
	p.now.Close()
	p.source.close()
}

func (p *plan) relative(name string) (string, bool) {
	if !path.IsAbs(name) {
		name = path.Join(p.Now.Path, name)
	} else if name = path.Clean(name); diff.Within(name, p.Now.Path) {
		return ".", true
	}
	return diff.Beneath(p.Now.Path, name)
}

// knows reports whether a path of the request is in the mount, or ever was.
func (p *plan) knows(name string) bool {
	relative, ok := p.relative(name)
	if !ok {
		return false
	}
	// An error would have ended the plan.
	before, _ := p.captured.Find(relative)
	after, _ := p.now.Find(relative)
	_, applied := p.past[relative]
	return before != nil || after != nil || applied
}

func (p *plan) sorted() []*item {
	items := make([]*item, 0, len(p.items))
	for _, name := range slices.Sorted(maps.Keys(p.items)) {
		items = append(items, p.items[name])
	}
	return items
}

func (p *plan) make() error {
	// The very walk that a review shows, so that what it leaves out is not applied.
	// All that Git adds to it is held back.
	options := diff.Options{Paths: p.request.Paths, Ignored: p.request.Ignored, Git: true, Covered: p.Covered}
	err := diff.Walk(p.ctx, p.objects, diff.State{p.Captured}, diff.State{p.Now}, options, func(d diff.Difference) error {
		if err := d.Whole(); err != nil || (d.Implied && d.Old == nil && p.past[d.Relative].Kind == 0) {
			return err // such a folder is made if anything is put in it
		}
		return p.consider(d.Relative, d.Old, d.New)
	})
	if err == nil {
		err = p.considerReverted()
	}
	for _, it := range p.sorted() {
		if err == nil && it.writes() && it.want.Kind != 0 {
			err = p.provideFolder(path.Dir(it.path))
		}
	}
	for _, it := range slices.Backward(p.sorted()) {
		if err == nil && it.host.Kind == tree.Folder && it.want.Kind != tree.Folder {
			err = p.checkEmptied(it)
		}
	}
	return err
}

// considerReverted finds what was applied, and has since gone back to how it was captured.
func (p *plan) considerReverted() error {
	for _, name := range slices.Sorted(maps.Keys(p.past)) {
		if len(p.request.Paths) > 0 && !slices.ContainsFunc(p.named, func(named string) bool { return diff.Within(named, name) }) {
			continue
		}
		before, after, err := p.find(name)
		if err != nil {
			return err
		}
		same, err := diff.Same(before, after)
		if err == nil && same {
			err = p.consider(name, before, after)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) find(name string) (before, after *diff.Node, err error) {
	if before, err = p.captured.Find(name); err == nil {
		after, err = p.now.Find(name)
	}
	return before, after, err
}

func (p *plan) stateOf(n *diff.Node) (state, error) {
	if n == nil {
		return state{}, nil
	}
	s := newState(n.Kind, n.Mode)
	switch {
	case n.Size > maxFileSize:
		return s, api.Errorf(api.TooLarge, "%.80q is past the %v that a file may have to be applied", n.Name, api.Size(maxFileSize))
	case n.Kind == tree.File && !n.Pieces && !n.Content.IsZero():
		s.Sum = n.Content
	case n.Kind == tree.File || n.Kind == tree.Symlink:
		hash := sha256.New()
		if err := n.CopyTo(p.ctx, hash); err != nil {
			return s, err
		}
		s.Sum = object.ID(hash.Sum(nil))
	}
	return s, nil
}

// base is what the host should have at a path.
func (p *plan) base(name string, captured *diff.Node) (state, error) {
	if applied, has := p.past[name]; has {
		return applied, nil
	}
	return p.stateOf(captured)
}

// consider adds a path to the plan, or holds it back, or finds it in conflict.
func (p *plan) consider(name string, before, after *diff.Node) error {
	if len(p.items)+len(p.heldBack)+len(p.conflicts) >= maxItems {
		return api.Errorf(api.TooLarge, "over %d paths have changed in %s", maxItems, p.Now.Path).WithHint("name some of them at a time")
	}
	named := slices.Contains(p.named, name)
	if !named && p.passOverGit(name, after) {
		return nil
	}
	base, err := p.base(name, before)
	if err != nil {
		return err
	}
	it := &item{path: name, node: after}
	if it.want, err = p.stateOf(after); err != nil || it.want == base {
		return err
	}
	if reason, err := p.objection(name, before, after, named); reason != "" || err != nil {
		p.holdBack(name, reason)
		return err
	}
	if it.want.Mode&setID != 0 && !named {
		p.holdBack(name, "its setuid and setgid bits are left off")
		if it.want = it.want.withoutSetID(); it.want == base {
			return nil
		}
	}
	return p.add(it, base)
}

func (p *plan) add(it *item, base state) (err error) {
	if it.host, it.stat, err = p.source.inspect(it.path); err != nil {
		return err
	}
	switch {
	case it.host == it.want:
	case it.host.withoutSetID() == base.withoutSetID(): // a capture has no such bits
	case it.host.Kind == tree.Folder && it.want.Kind == tree.Folder && base.Kind != tree.Folder:
		it.host = it.want // both made it, and the host's stays as it is
	default:
		p.conflict(it.path, "changed on the host")
		return nil
	}
	p.items[it.path] = it
	return nil
}

func (p *plan) holdBack(name, reason string) {
	p.heldBack = append(p.heldBack, api.HeldBack{Path: path.Join(p.Now.Path, name), Reason: reason})
}

func (p *plan) conflict(name, what string) {
	p.conflicts = append(p.conflicts, fmt.Sprintf("%q %s", path.Join(p.Source, name), what))
}

// provideFolder sees that the host will have a folder that something is put in.
func (p *plan) provideFolder(name string) error {
	if name == "." || p.items[name] != nil {
		return nil
	}
	if stat, err := p.source.stat(name); err != nil || stat.Mode&unix.S_IFMT == unix.S_IFDIR {
		return err
	}
	before, after, err := p.find(name)
	if err != nil {
		return err
	}
	base, err := p.base(name, before)
	if err != nil {
		return err
	}
	if base.Kind != 0 && base.Kind != tree.Folder {
		p.conflict(name, "is in the way, and is not among the changes to apply")
		return nil
	}
	if err := p.add(&item{path: name, node: after, want: newState(after.Kind, after.Mode), implied: true}, base); err != nil {
		return err
	}
	return p.provideFolder(path.Dir(name))
}

// checkEmptied lets a folder go only if all that is in it does.
func (p *plan) checkEmptied(folder *item) error {
	names, err := p.source.names(folder.path)
	if err != nil {
		return err
	}
	folder.implied = len(names) > 0 && folder.want.Kind == 0
	for _, name := range names {
		name = path.Join(folder.path, name)
		if p.items[name] != nil {
			continue
		}
		captured, err := p.captured.Find(name)
		switch {
		case err != nil:
			return err
		case captured == nil && p.past[name].Kind == 0:
			p.conflict(name, "would go with its folder, and the sandbox never saw it")
		case folder.want.Kind != 0:
			p.conflict(name, "would go with its folder, and is not among the changes to apply")
		}
		delete(p.items, folder.path) // it stays for what is ignored or held back
	}
	return nil
}
