package diff

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// maxPath bounds the paths that are looked into. Folders nest as deep as a sandbox likes.
const maxPath = 4096

// View is a volume as overlayfs shows it. It follows no link, and is for one goroutine.
type View struct {
	objects object.Getter
	top     *Node
	opened  []*realLayer
}

// A part is what one layer has at a path: on disk, or else in a tree.
type part struct {
	height  int // of the layer, from 0 at the bottom
	real    *realLayer
	path    string // within real
	content object.ID
}

// Node is what a view has at one path. A nil one is nothing.
type Node struct {
	*tree.Entry
	view  *View
	parts []part // top first; only a folder has several
}

// Open returns the view of a volume.
func Open(objects object.Getter, volume Volume) (*View, error) {
	v := &View{objects: objects}
	for _, folder := range volume.Folders {
		v.opened = append(v.opened, &realLayer{dir: folder, owners: volume.Owners, public: volume.Public})
	}
	return v, v.stack(v.opened, volume.Trees)
}

func (v *View) stack(folders []*realLayer, trees []object.ID) error {
	v.top = &Node{Entry: &tree.Entry{Kind: tree.Folder, Mode: 0o755}, view: v}
	for _, layer := range folders {
		v.top.parts = append(v.top.parts, part{height: len(v.top.parts), real: layer, path: "."})
	}
	for _, id := range trees {
		top, err := tree.Top(v.objects, id)
		if err != nil {
			return err
		}
		if !top.Content.IsZero() {
			v.top.parts = append(v.top.parts, part{height: len(v.top.parts), content: top.Content})
		}
	}
	slices.Reverse(v.top.parts)
	return nil
}

// Close releases the real folders.
func (v *View) Close() {
	for _, layer := range v.opened {
		layer.close()
	}
}

// Find returns the node at a clean, relative path.
func (v *View) Find(relative string) (n *Node, err error) {
	n = v.top
	for name := range strings.SplitSeq(relative, "/") {
		if name != "." && err == nil {
			n, err = n.child(name, nil)
		}
	}
	return n, err
}

// IsFolder reports whether there is a node, and it is a folder.
func (n *Node) IsFolder() bool { return n != nil && n.Kind == tree.Folder }

func (n *Node) folderParts() []part {
	if !n.IsFolder() {
		return nil
	}
	return n.parts
}

// Open returns the bytes of a file, or the target of a link.
func (n *Node) Open() (io.ReadCloser, error) {
	switch {
	case n == nil:
		return io.NopCloser(strings.NewReader("")), nil
	case n.Kind != tree.File:
		return io.NopCloser(strings.NewReader(n.Target)), nil
	case n.parts[0].real != nil:
		return n.parts[0].real.read(n.parts[0].path)
	}
	content, err := tree.ReadContent(n.view.objects, n.Entry)
	return io.NopCloser(content), err
}

// length is that of what [Node.Open] returns.
func (n *Node) length() int64 {
	switch {
	case n == nil:
		return 0
	case n.Kind == tree.File:
		return n.Size
	}
	return int64(len(n.Target))
}

func (n *Node) readAll() ([]byte, error) {
	content, err := n.Open()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data := make([]byte, n.length())
	_, err = io.ReadFull(content, data)
	return data, err
}

// Children returns what is in a folder, by name.
func (n *Node) Children() ([]*Node, error) {
	known := sightings{}
	for _, p := range n.folderParts() {
		if err := known.list(n.view.objects, p); err != nil {
			return nil, err
		}
	}
	var children []*Node
	for _, name := range slices.Sorted(maps.Keys(known)) {
		if child, err := n.child(name, known[name]); err != nil {
			return nil, err
		} else if child != nil {
			children = append(children, child)
		}
	}
	return children, nil
}

// A sighting is an entry, or its absence, that need not be looked up again.
type sighting struct {
	in    part
	name  string
	entry *tree.Entry
}

// sightings are by name.
type sightings map[string][]sighting

func (s sightings) list(objects object.Getter, p part) error {
	if p.real != nil {
		names, err := p.real.names(p.path)
		for _, name := range names {
			s[name] = slices.Clip(s[name]) // so that the name is there
		}
		return err
	}
	entries, err := tree.List(objects, p.content)
	for i, e := range entries {
		s[e.Name] = append(s[e.Name], sighting{p, e.Name, &entries[i]})
	}
	return err
}

// child looks a name up as the kernel's ovl_lookup does.
func (n *Node) child(name string, known []sighting) (*Node, error) {
	var found *Node
	s := search{name: name}
	for ahead := n.folderParts(); len(ahead) > 0 && !s.stop; {
		in := ahead[0]
		ahead = ahead[1:]
		e, at, err := s.through(n.view.objects, in, known)
		if err != nil {
			return nil, err
		}
		if e != nil && found == nil {
			found = &Node{Entry: e, view: n.view, parts: []part{at}}
		} else if e != nil && e.Kind == tree.Folder {
			found.parts = append(found.parts, at)
		}
		if s.isAbsolute() {
			tops := n.view.top.parts
			ahead = tops[len(tops)-in.height:]
		}
	}
	return found, nil
}

// A search goes down through layers, each of which may rename or end it.
type search struct {
	name string // in the layer's part of the folder, or an absolute path
	stop bool
}

func (s *search) isAbsolute() bool { return strings.HasPrefix(s.name, "/") }

// through returns what one layer has for the search, which is never a whiteout.
func (s *search) through(objects object.Getter, at part, known []sighting) (*tree.Entry, part, error) {
	for rest := strings.TrimPrefix(s.name, "/"); ; {
		name, after, more := strings.Cut(rest, "/")
		if name == "" || name == "." || name == ".." || len(s.name) > maxPath {
			return nil, at, api.Errorf(api.Damaged, "a renamed folder refers to %.80q", s.name)
		}
		e, err := at.lookup(objects, name, known)
		if e == nil || err != nil {
			return nil, at, err
		}
		if at.content = e.Content; at.real != nil {
			at.path += "/" + name
		}
		switch {
		case e.Kind == tree.Whiteout || (e.Kind != tree.Folder && more):
			s.stop = true
			return nil, at, nil
		case e.Kind != tree.Folder || e.Opaque:
			s.stop = true
		case strings.HasPrefix(e.Redirect, "/"):
			s.name, s.stop = e.Redirect+rest[len(name):], false
		case strings.Contains(e.Redirect, "/"):
			return nil, at, api.Errorf(api.Damaged, "a renamed folder refers to %.80q", e.Redirect)
		case e.Redirect != "":
			s.name = s.name[:len(s.name)-len(rest)] + e.Redirect + rest[len(name):]
		}
		if rest = after; !more {
			return e, at, nil
		}
	}
}

func (p part) lookup(objects object.Getter, name string, known []sighting) (*tree.Entry, error) {
	if p.real != nil {
		return p.real.describe(p.path + "/" + name)
	}
	for _, s := range known {
		if s.in == p && s.name == name {
			return s.entry, nil
		}
	}
	return tree.Lookup(objects, p.content, name)
}
