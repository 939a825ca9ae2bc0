package tree

import (
	"errors"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// Reach calls visit for each object of a tree, and goes on to those that it names
// only if visit returns true. It reads no file's bytes. Past an object that is
// damaged it still reaches all else, and then reports the first.
//
// A file may have the very bytes of some other part of a tree. So visit is told
// whether an object names others, and must not take one visit for the other.
func Reach(objects object.Getter, tree object.ID, visit func(id object.ID, names bool) bool) error {
	type part struct {
		id    object.ID
		entry *Entry // of a file in pieces
		depth int    // within its folder
	}
	if tree.IsZero() || !visit(tree, true) {
		return nil
	}
	top, damage := Top(objects, tree)
	// Folders nest as deep as a sandbox likes, so this keeps its own stack.
	for ahead := []part{{id: top.Content}}; len(ahead) > 0; {
		p := ahead[len(ahead)-1]
		if ahead = ahead[:len(ahead)-1]; p.id.IsZero() || !visit(p.id, true) {
			continue
		}
		var n node
		var pieces []piece
		var err error
		if p.entry != nil {
			pieces, err = p.entry.pieces(objects)
		} else {
			n, err = readNode(objects, p.id, p.depth)
		}
		if err != nil && !errors.Is(err, api.Damaged) {
			return err
		} else if damage == nil {
			damage = err
		}
		for _, piece := range pieces {
			visit(piece.id, false)
		}
		for _, c := range n.children {
			ahead = append(ahead, part{id: c.id, depth: p.depth + 1})
		}
		for i, e := range n.entries {
			switch {
			case e.Kind == Folder:
				ahead = append(ahead, part{id: e.Content})
			case e.Pieces:
				ahead = append(ahead, part{id: e.Content, entry: &n.entries[i]})
			case !e.Content.IsZero():
				visit(e.Content, false)
			}
		}
	}
	return damage
}

// Fits reports whether a tree would take no more than limit on a disk. It reads
// about that much of it at most.
func Fits(objects object.Getter, tree object.ID, limit api.Size) (bool, error) {
	const block = 4096
	top, err := Top(objects, tree)
	room := int64(limit)
	for ahead := []object.ID{top.Content}; len(ahead) > 0 && room >= 0 && err == nil; {
		var n node
		n, err = readNode(objects, ahead[0], 0)
		ahead = ahead[1:]
		for _, c := range n.children {
			ahead = append(ahead, c.id)
		}
		for _, e := range n.entries {
			if room -= min(e.Size, int64(limit))/block*block + block; e.Kind == Folder {
				ahead = append(ahead, e.Content)
			}
		}
	}
	return room >= 0, err
}
