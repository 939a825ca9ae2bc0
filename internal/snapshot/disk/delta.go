package disk

import (
	"errors"

	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// errNoDelta says that no small layer turns one tree into the other.
var errNoDelta = errors.New("the trees are too far apart")

// maxDeltaEntries bounds the work of looking for one.
const maxDeltaEntries = 5000

// A delta is a tree that, laid over one, shows what another would, whatever lies
// beneath them. Its folders are kept in memory.
type delta struct {
	objects object.Getter
	own     map[object.ID][]byte
	entries int
}

// newDelta returns the top of the delta from base to target, and its objects.
func newDelta(objects object.Getter, base, target object.ID) (*delta, object.ID, error) {
	d := &delta{objects: objects, own: map[object.ID][]byte{}}
	before, beforeErr := tree.Top(objects, base)
	after, afterErr := tree.Top(objects, target)
	if err := errors.Join(beforeErr, afterErr); err != nil {
		return nil, object.ID{}, err
	}
	// An overlay takes no notice of an opaque top. In a tree it says that nothing is beneath.
	top, err := d.merge(&before, &after, before.Opaque && after.Opaque, 0)
	if err != nil {
		return nil, object.ID{}, err
	}
	id, err := tree.PutTop(d, *top)
	return d, id, err
}

func (d *delta) Put(data []byte) (object.ID, error) {
	id := object.Sum(data)
	d.own[id] = data
	return id, nil
}

func (d *delta) Get(id object.ID) ([]byte, error) {
	if data, has := d.own[id]; has {
		return data, nil
	}
	return d.objects.Get(id)
}

// merge returns the folder that merges with before to give after. sealed says that
// no lower layer shows in either.
func (d *delta) merge(before, after *tree.Entry, sealed bool, depth int) (*tree.Entry, error) {
	differences, err := tree.Compare(d, before.Content, after.Content)
	if d.entries += len(differences); d.entries > maxDeltaEntries || depth > maxDepth {
		return nil, errNoDelta
	}
	changes := map[string]*tree.Entry{}
	for i := 0; i < len(differences) && err == nil; i++ {
		changes[differences[i].Name], err = d.cover(differences[i].Old, differences[i].New, sealed, depth)
	}
	if err != nil {
		return nil, err
	}
	merged := *after
	merged.Opaque, merged.Redirect = false, ""
	merged.Content, err = tree.Edit(d, object.ID{}, changes)
	return &merged, err
}

// cover returns the entry that makes before look like after. Either may be nil.
func (d *delta) cover(before, after *tree.Entry, sealed bool, depth int) (*tree.Entry, error) {
	isFolder := func(e *tree.Entry) bool { return e != nil && e.Kind == tree.Folder }
	if isFolder(before) && isFolder(after) && before.Opaque == after.Opaque && before.Redirect == after.Redirect {
		return d.merge(before, after, after.Opaque || (sealed && after.Redirect == ""), depth+1)
	}
	if err := errors.Join(d.standsAlone(before), d.standsAlone(after)); err != nil {
		return nil, err
	}
	switch {
	case before == nil || (after != nil && (!isFolder(after) || after.Opaque)):
		return after, nil
	case !sealed:
		return nil, errNoDelta // a lower layer may have to show again, and before is in the way
	case after == nil:
		return &tree.Entry{Kind: tree.Whiteout}, nil
	}
	opaque := *after
	opaque.Opaque = true
	return &opaque, nil
}

// standsAlone refuses an entry with a hard link, which cannot span layers, or with a
// redirect, which would lead into the base instead of past it.
func (d *delta) standsAlone(e *tree.Entry) error {
	if e == nil {
		return nil
	}
	if d.entries++; e.Link != 0 || e.Redirect != "" || d.entries > maxDeltaEntries {
		return errNoDelta
	}
	if e.Kind != tree.Folder {
		return nil
	}
	entries, err := tree.List(d, e.Content)
	for i := 0; i < len(entries) && err == nil; i++ {
		err = d.standsAlone(&entries[i])
	}
	return err
}
