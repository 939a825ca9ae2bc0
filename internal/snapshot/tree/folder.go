package tree

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// A folder's entries are a leaf, or past leafSize a branch that deals them out by
// the hashes of their names. So one change in a huge folder rewrites a few small
// objects, and the same entries always give the same id.
const (
	leafSize = 32
	fanOut   = 16
	maxDepth = 2 * sha256.Size
)

type node struct {
	entries  []Entry // of a leaf, by name
	children []child // of a branch
}

type child struct {
	id    object.ID
	count uint64 // of the entries beneath it
}

func slot(name string, depth int) int {
	return int(sha256.Sum256([]byte(name))[depth/2] >> (depth % 2 * 4) % fanOut)
}

func byName(a, b Entry) int { return strings.Compare(a.Name, b.Name) }

func readNode(objects object.Getter, id object.ID, depth int) (n node, err error) {
	if id.IsZero() {
		return n, nil
	}
	err = read(objects, id, func(tag byte, d *decoder) {
		d.failed = tag != leafTag && (tag != branchTag || depth >= maxDepth)
		if tag == branchTag {
			n.children = make([]child, 0, fanOut)
		} else {
			n.entries = make([]Entry, 0, min(len(d.data)/len(id)/2+1, leafSize)) // a file's is about two ids long
		}
		for tag == branchTag && len(n.children) < fanOut {
			c := child{count: d.number()}
			if c.count > 0 {
				c.id = d.id()
			}
			n.children = append(n.children, c)
		}
		for last := ""; tag == leafTag && len(d.data) > 0; {
			e := d.entry()
			n.entries, d.failed, last = append(n.entries, e), d.failed || !isName(e.Name) || e.Name <= last, e.Name
		}
	})
	return n, err
}

// Lookup returns an entry of a folder's content, or nil.
func Lookup(objects object.Getter, folder object.ID, name string) (*Entry, error) {
	for depth := 0; ; depth++ {
		n, err := readNode(objects, folder, depth)
		if err != nil {
			return nil, err
		}
		if n.children != nil {
			folder = n.children[slot(name, depth)].id
		} else if i, found := slices.BinarySearchFunc(n.entries, Entry{Name: name}, byName); found {
			return &n.entries[i], nil
		} else {
			return nil, nil
		}
	}
}

// List returns the entries of a folder's content, by name.
func List(objects object.Getter, folder object.ID) ([]Entry, error) {
	entries, err := collect(objects, folder, 0, nil)
	slices.SortFunc(entries, byName)
	return entries, err
}

func collect(objects object.Getter, id object.ID, depth int, entries []Entry) ([]Entry, error) {
	n, err := readNode(objects, id, depth)
	for i, c := range n.children {
		first := len(entries)
		if entries, err = collect(objects, c.id, depth+1, entries); err != nil {
			return nil, err
		}
		// Otherwise a name could be there twice, and a few objects could list without end.
		if (c.count > 0) != (len(entries) > first) || slices.ContainsFunc(entries[first:], func(e Entry) bool { return slot(e.Name, depth) != i }) {
			return nil, api.Errorf(api.Damaged, "object %.12s has entries out of place", id)
		}
	}
	return append(entries, n.entries...), err
}

// Edit returns a folder's content with changes made to it. Each is the new entry
// of a name, or nil to remove that.
func Edit(objects object.Store, folder object.ID, changes map[string]*Entry) (object.ID, error) {
	edited, err := edit(objects, child{id: folder}, 0, changes)
	return edited.id, err
}

func edit(objects object.Store, at child, depth int, changes map[string]*Entry) (child, error) {
	if len(changes) == 0 {
		return at, nil
	}
	n, err := readNode(objects, at.id, depth)
	if err != nil {
		return at, err
	}
	if n.children == nil {
		changes = maps.Clone(changes)
		for i, e := range n.entries {
			if _, changed := changes[e.Name]; !changed {
				changes[e.Name] = &n.entries[i]
			}
		}
		if maps.DeleteFunc(changes, func(_ string, e *Entry) bool { return e == nil }); len(changes) <= leafSize {
			return putLeaf(objects, changes)
		}
		n.children = make([]child, fanOut)
	}

	var shares [fanOut]map[string]*Entry
	for name, e := range changes {
		i := slot(name, depth)
		if shares[i] == nil {
			shares[i] = map[string]*Entry{}
		}
		shares[i][name] = e
	}
	branch, data := child{}, []byte{branchTag}
	for i, share := range shares {
		c, err := edit(objects, n.children[i], depth+1, share)
		if err != nil {
			return at, err
		}
		if n.children[i], branch.count, data = c, branch.count+c.count, binary.AppendUvarint(data, c.count); c.count > 0 {
			data = append(data, c.id[:]...)
		}
	}
	if branch.count <= leafSize {
		return join(objects, n.children, depth+1)
	}
	branch.id, err = objects.Put(data)
	return branch, err
}

// join makes one leaf of a branch that has become small.
func join(objects object.Store, children []child, depth int) (child, error) {
	all := map[string]*Entry{}
	for _, c := range children {
		entries, err := collect(objects, c.id, depth, nil)
		if err != nil {
			return child{}, err
		}
		for i, e := range entries {
			all[e.Name] = &entries[i]
		}
	}
	return putLeaf(objects, all)
}

func putLeaf(objects object.Store, entries map[string]*Entry) (child, error) {
	if len(entries) == 0 {
		return child{}, nil
	}
	data := []byte{leafTag}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		if !isName(name) {
			return child{}, api.Errorf(api.Invalid, "%.80q is not a name in a folder", name)
		}
		e := *entries[name]
		e.Name = name
		data = e.encode(data)
	}
	id, err := objects.Put(data)
	return child{id, uint64(len(entries))}, err
}

// Difference is a name whose entry is not the same in two folders. One that a
// folder lacks is nil.
type Difference struct {
	Name     string
	Old, New *Entry
}

// Compare returns what differs between two folders' contents, by name. It does
// not go into the folders among them.
func Compare(objects object.Getter, before, after object.ID) ([]Difference, error) {
	differences, err := compare(objects, before, after, 0, nil)
	slices.SortFunc(differences, func(a, b Difference) int { return strings.Compare(a.Name, b.Name) })
	return differences, err
}

func compare(objects object.Getter, before, after object.ID, depth int, found []Difference) ([]Difference, error) {
	if before == after {
		return found, nil
	}
	var nodes [2]node
	var err error
	for side, id := range [...]object.ID{before, after} {
		if nodes[side], err = readNode(objects, id, depth); err != nil {
			return nil, err
		}
	}
	if nodes[0].children != nil && nodes[1].children != nil {
		for i := 0; i < fanOut && err == nil; i++ {
			found, err = compare(objects, nodes[0].children[i].id, nodes[1].children[i].id, depth+1, found)
		}
		return found, err
	}
	for side, id := range [...]object.ID{before, after} {
		if nodes[side].children != nil {
			if nodes[side].entries, err = collect(objects, id, depth, nil); err != nil {
				return nil, err
			}
			slices.SortFunc(nodes[side].entries, byName)
		}
	}
	for a, b := nodes[0].entries, nodes[1].entries; len(a)+len(b) > 0; {
		switch {
		case len(b) == 0 || (len(a) > 0 && a[0].Name < b[0].Name):
			found, a = append(found, Difference{a[0].Name, &a[0], nil}), a[1:]
		case len(a) == 0 || b[0].Name < a[0].Name:
			found, b = append(found, Difference{b[0].Name, nil, &b[0]}), b[1:]
		default:
			if !a[0].Equal(&b[0]) {
				found = append(found, Difference{a[0].Name, &a[0], &b[0]})
			}
			a, b = a[1:], b[1:]
		}
	}
	return found, nil
}
