package diff

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// Squash returns one layer that shows what several do, bottom first, over any
// layers beneath. It fails with [api.Unsupported] if they nest too deep for that.
func Squash(ctx context.Context, objects object.Store, trees []object.ID) (squashed object.ID, err error) {
	for _, id := range trees {
		if id.IsZero() || squashed.IsZero() {
			squashed = cmp.Or(squashed, id)
			continue
		}
		lower, err := tree.Top(objects, squashed)
		if err != nil {
			return object.ID{}, err
		}
		top, err := tree.Top(objects, id)
		if err != nil {
			return object.ID{}, err
		}
		s := squasher{ctx: ctx, objects: objects, lowerTop: lower.Content, salt: squashed}
		if top.Content, err = s.merge(lower.Content, top.Content, false, 0); err != nil {
			return object.ID{}, err
		}
		if squashed, err = tree.PutTop(objects, top); err != nil {
			return object.ID{}, err
		}
	}
	return squashed, nil
}

// A squasher merges a layer into the one beneath it.
type squasher struct {
	ctx      context.Context
	objects  object.Store
	lowerTop object.ID
	salt     object.ID // keeps the hard links of the two apart
}

// merge returns the content of two folders as one. No layer beneath shows through a sealed one.
func (s squasher) merge(lower, upper object.ID, sealed bool, depth int) (object.ID, error) {
	if depth > maxPath/2 {
		return object.ID{}, api.Errorf(api.Unsupported, "folders that nest %d deep cannot be squashed", depth)
	}
	entries, err := tree.List(s.objects, upper)
	if err = cmp.Or(err, s.ctx.Err()); err != nil {
		return object.ID{}, err
	}
	changes := make(map[string]*tree.Entry, len(entries))
	for i := range entries {
		e := &entries[i]
		switch changes[e.Name] = e; {
		case e.Kind == tree.Whiteout && sealed:
			changes[e.Name] = nil
		case e.Kind == tree.Folder:
			if err := s.mergeFolder(lower, e, sealed, depth); err != nil {
				return object.ID{}, err
			}
		case e.Link != 0:
			sum := object.Sum(binary.BigEndian.AppendUint64(s.salt[:], e.Link))
			e.Link = binary.BigEndian.Uint64(sum[:]) | 1
		}
	}
	return tree.Edit(s.objects, lower, changes)
}

// mergeFolder takes a lookup through the lower layer, and leaves in e how it would go on.
func (s squasher) mergeFolder(lower object.ID, e *tree.Entry, sealed bool, depth int) (err error) {
	var beneath object.ID
	onward := search{name: cmp.Or(e.Redirect, e.Name), stop: e.Opaque}
	if !onward.stop {
		if onward.isAbsolute() {
			lower = s.lowerTop
		}
		found, _, err := onward.through(s.objects, part{content: lower}, nil)
		if err != nil {
			return err
		}
		if found != nil && found.Kind == tree.Folder {
			beneath = found.Content
		}
	}
	if e.Opaque, e.Redirect = onward.stop, onward.name; e.Opaque || e.Redirect == e.Name {
		e.Redirect = ""
	}
	e.Content, err = s.merge(beneath, e.Content, e.Opaque || (sealed && !onward.isAbsolute()), depth+1)
	return err
}
