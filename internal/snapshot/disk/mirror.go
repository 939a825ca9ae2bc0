package disk

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// A mirror is what an upper layer was at its last capture, inode by inode.
type mirror struct {
	top    *node
	inodes map[uint64]*node
	links  map[uint64]*node // by [tree.Entry.Link]
	held   map[*node]bool   // files that were open for writing
	size   int              // in names
}

func newMirror() *mirror {
	return &mirror{inodes: map[uint64]*node{}, links: map[uint64]*node{}, held: map[*node]bool{}}
}

// A node is one inode.
type node struct {
	entry    tree.Entry
	inode    uint64
	ctime    int64
	handle   handle
	places   []place
	listing  *listing // of a folder
	revision uint32   // counts the changes of entry
	pass     uint32   // the last to look at it
	settled  bool     // any further change will show in ctime
}

// whiteout stands for them all. An overlay makes them as links to one inode.
var whiteout = &node{entry: tree.Entry{Kind: tree.Whiteout}}

// A place is one of a node's names.
type place struct {
	in   *node
	name string
}

type listing struct {
	children map[string]child
	suspects map[string]bool // names to look at again
	whole    bool            // look at them all
}

type child struct {
	*node
	stored uint32 // the revision that the folder's content has under this name
}

// suspect has the next pass look at a node, under each of its names.
func (n *node) suspect() {
	for _, p := range n.places {
		p.in.suspectName(p.name)
	}
}

func (n *node) suspectName(name string) {
	first := n.listing.suspects == nil
	if first {
		n.listing.suspects = map[string]bool{}
	}
	if n.listing.suspects[name] = true; first {
		n.suspect()
	}
}

// path returns the names that lead to a node.
func (n *node) path() (names []string) {
	for ; len(n.places) > 0; n = n.places[0].in {
		names = append(names, n.places[0].name)
	}
	slices.Reverse(names)
	return names
}

func (m *mirror) attach(in *node, name string, n *node) {
	m.size++
	if n != whiteout {
		n.places = append(n.places, place{in, name})
	}
}

func (m *mirror) detach(in *node, name string) {
	n := in.listing.children[name].node
	delete(in.listing.children, name)
	m.size--
	if i := slices.Index(n.places, place{in, name}); i >= 0 {
		n.places = slices.Delete(n.places, i, i+1)
	}
}

// forget drops a node that has no name left, and returns those that lose one by that.
func (m *mirror) forget(n *node) (orphans []*node) {
	if m.inodes[n.inode] == n {
		delete(m.inodes, n.inode)
	}
	delete(m.held, n)
	m.dropLink(n)
	if n.listing != nil {
		for name, c := range n.listing.children {
			m.detach(n, name)
			orphans = append(orphans, c.node)
		}
	}
	return orphans
}

func (m *mirror) dropLink(n *node) {
	if m.links[n.entry.Link] == n {
		delete(m.links, n.entry.Link)
	}
}

// newLink numbers a file that has several names after the first that is found, so
// that like folders give like trees.
func (m *mirror) newLink(path string) uint64 {
	sum := sha256.Sum256([]byte(path))
	link := binary.LittleEndian.Uint64(sum[:])
	for link == 0 || m.links[link] != nil {
		link++
	}
	return link
}

func (m *mirror) update(n *node, e *tree.Entry) {
	if n.revision > 0 && n.entry.Equal(e) {
		return
	}
	m.dropLink(n)
	n.entry = *e
	if n.revision++; e.Link != 0 {
		m.links[e.Link] = n
	}
}
