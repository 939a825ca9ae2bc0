package diff

import (
	"bytes"
	"context"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// A walker compares two states of one volume. Its paths are relative to that.
type walker struct {
	ctx     context.Context
	objects object.Getter
	mount   string
	options Options
	visit   func(Difference) error

	covered []string
	named   []string // "." for all
	shared  int      // how many layers at the bottom the two have in common
	project *project // nil if nothing is ignored
}

// choose works out which paths are named, and reports whether any is.
func (w *walker) choose(project bool) bool {
	if len(w.options.Paths) == 0 {
		w.named = []string{"."}
	}
	for _, name := range w.options.Paths {
		if project && !path.IsAbs(name) {
			name = path.Join(w.mount, name)
		}
		name = path.Join("/", name)
		if relative, ok := Beneath(w.mount, name); ok {
			w.named = append(w.named, relative)
		} else if Within(name, w.mount) {
			w.named = append(w.named, ".")
		}
	}
	return len(w.named) > 0
}

func (w *walker) compare(before, after Volume) error {
	from, err := Open(w.objects, before)
	if err != nil {
		return err
	}
	defer from.Close()
	to := &View{objects: w.objects}
	if slices.Equal(before.Folders, after.Folders) {
		err = to.stack(from.opened, after.Trees)
	} else {
		to, err = Open(w.objects, after)
	}
	if err != nil {
		return err
	}
	defer to.Close()

	a, b := from.top.parts, to.top.parts
	for w.shared < min(len(a), len(b)) && a[len(a)-1-w.shared] == b[len(b)-1-w.shared] {
		w.shared++
	}
	if after.Project && !w.options.Ignored {
		if w.project, err = openProject(w.objects, after); err != nil {
			return err
		}
	}
	return w.folder(&scope{path: ".", old: from.top, new: to.top, chosen: slices.Contains(w.named, ".")})
}

// A scope is a path that the walk has come to.
type scope struct {
	parent   *scope
	path     string
	old, new *Node
	chosen   bool // it is named, or a folder above it is
	ignoring
}

// suspects returns the names that may differ between two folders.
func (w *walker) suspects(s *scope) (sightings, error) {
	known := sightings{}
	if !s.chosen {
		for _, name := range w.named {
			if relative, ok := Beneath(s.path, name); ok {
				first, _, _ := strings.Cut(relative, "/")
				known[first] = nil
			}
		}
		return known, nil
	}
	unpaired := slices.Clone(s.new.folderParts())
	for _, a := range s.old.folderParts() {
		// Higher up, equal folders may be redirected to lower ones that differ.
		i := slices.IndexFunc(unpaired, func(b part) bool {
			return a.height == b.height && a.height <= w.shared && a.real == b.real && a.path == b.path
		})
		if i < 0 {
			unpaired = append(unpaired, a)
			continue
		}
		b := unpaired[i]
		unpaired = slices.Delete(unpaired, i, i+1)
		differences, err := tree.Compare(w.objects, a.content, b.content)
		if err != nil {
			return nil, err
		}
		for _, d := range differences {
			known[d.Name] = append(known[d.Name], sighting{a, d.Name, d.Old}, sighting{b, d.Name, d.New})
		}
	}
	for _, p := range unpaired {
		if err := known.list(w.objects, p); err != nil {
			return nil, err
		}
	}
	return known, nil
}

func (w *walker) folder(s *scope) error {
	known, err := w.suspects(s)
	if err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		child := &scope{parent: s, path: path.Join(s.path, name)}
		if slices.Contains(w.covered, child.path) {
			continue
		}
		child.chosen = s.chosen || slices.Contains(w.named, child.path)
		if child.old, err = s.old.child(name, known[name]); err != nil {
			return err
		}
		if child.new, err = s.new.child(name, known[name]); err != nil {
			return err
		}
		if child.old != nil || child.new != nil {
			if err := w.entry(child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *walker) entry(s *scope) error {
	show, enter := true, true
	if w.project != nil {
		var err error
		if show, enter, err = w.judge(s); err != nil {
			return err
		}
	}
	enter = enter && (s.old.IsFolder() || s.new.IsFolder())
	d := Difference{Path: path.Join(w.mount, s.path), Relative: s.path, Old: s.old, New: s.new, Cut: enter && len(s.path) > maxPath}
	if d.Cut {
		return w.visit(d)
	}
	if show && s.chosen {
		if err := w.report(d); err != nil {
			return err
		}
	}
	if !enter {
		return nil
	}
	return w.folder(s)
}

func (w *walker) report(d Difference) error {
	if d.Old != nil && d.New != nil {
		if same, err := Same(d.Old, d.New); same || err != nil {
			return err
		}
		if w.leadsToMount(d) && wasOpened(d.Old, d.New) {
			return nil
		}
		return w.visit(d)
	}
	only := d.New
	if only == nil {
		only = d.Old
	}
	if only.IsFolder() {
		if d.Old == nil && w.leadsToMount(d) {
			return nil // made to mount something on
		}
		children, err := only.Children()
		if err != nil {
			return err
		}
		d.Implied = len(children) > 0
	}
	return w.visit(d)
}

func (w *walker) leadsToMount(d Difference) bool {
	return slices.ContainsFunc(w.covered, func(covered string) bool { return Within(d.Relative, covered) })
}

// wasOpened holds for a folder whose one change is that everyone may now pass
// through it, as happens to those above a lent tool.
func wasOpened(before, after *Node) bool {
	if !before.IsFolder() {
		return false
	}
	opened := *before.Entry
	opened.Mode |= 0o111
	same, _ := Same(&Node{Entry: &opened, view: before.view, parts: before.parts}, after) // only files can fail
	return same
}

// maxCompared bounds the files that are read to see whether only their holes differ.
const maxCompared = 16 << 20

// Same compares two nodes by all but their times, and what is in a folder.
func Same(a, b *Node) (bool, error) {
	if a == nil || b == nil {
		return a == b, nil
	}
	if a.Kind != b.Kind || a.Mode != b.Mode || a.UID != b.UID || a.GID != b.GID || a.Target != b.Target ||
		!slices.Equal(ownAttributes(a.Attributes), ownAttributes(b.Attributes)) {
		return false, nil
	}
	switch stored := a.parts[0].real == nil && b.parts[0].real == nil; {
	case a.Kind != tree.File:
		return true, nil
	case a.Size != b.Size:
		return false, nil
	case a.Size == 0 || (a.parts[0] == b.parts[0] && a.Pieces == b.Pieces):
		return true, nil
	case stored && a.Content == b.Content && a.Pieces == b.Pieces:
		return true, nil
	case stored && (a.Size > maxCompared || (isOnePiece(a) && isOnePiece(b))):
		return false, nil
	}
	return sameBytes(a, b)
}

func isOnePiece(n *Node) bool { return !n.Pieces && !n.Content.IsZero() }

// ownAttributes returns those that a tree keeps, and not a host's security labels.
func ownAttributes(attributes []tree.Attribute) (own []tree.Attribute) {
	for _, a := range attributes {
		switch {
		case a.Name == "security.capability" && len(a.Value) >= 20:
			// Its revision, and what follows the sets, say who is root on disk.
			own = append(own, tree.Attribute{Name: a.Name, Value: a.Value[:3] + a.Value[4:20]})
		case strings.HasPrefix(a.Name, "system.posix_acl_"), strings.HasPrefix(a.Name, "user.") && !strings.HasPrefix(a.Name, "user.overlay."):
			own = append(own, a)
		}
	}
	return own
}

func sameBytes(a, b *Node) (bool, error) {
	var readers [2]io.Reader
	var buffers [2][]byte
	for i, n := range [...]*Node{a, b} {
		content, err := n.Open()
		if err != nil {
			return false, err
		}
		defer content.Close()
		readers[i], buffers[i] = content, make([]byte, min(a.Size, 64<<10))
	}
	for left := a.Size; left > 0; left -= int64(len(buffers[0])) {
		for i, reader := range readers {
			buffers[i] = buffers[i][:min(left, int64(len(buffers[i])))]
			if _, err := io.ReadFull(reader, buffers[i]); err != nil {
				return false, err
			}
		}
		if !bytes.Equal(buffers[0], buffers[1]) {
			return false, nil
		}
	}
	return true, nil
}
