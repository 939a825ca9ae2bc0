package remote

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// Moved counts the objects that the other side lacked.
type Moved struct {
	Objects int
	Bytes   api.Size // as they travelled
	Added   api.Size // to the store, by a pull
}

// push is one that is under way.
type push struct {
	*Remote
	order []object.ID // as the trees have them, so that a folder's files lie together

	mu     sync.Mutex
	unsent map[object.ID]bool // to whether those that it names were visited
	shares []share
	moved  Moved
}

// Push sends the objects that the remote lacks, and then the manifest. To push
// the same again mends what has gone missing there. The objects must be held.
func (r *Remote) Push(ctx context.Context, objects object.Getter, m Manifest) (Moved, error) {
	if err := m.check(); err != nil {
		return Moved{}, err
	}
	there, err := r.has(ctx, &m)
	if err != nil {
		return Moved{}, err
	}
	p := &push{Remote: r, unsent: map[object.ID]bool{}}
	for _, id := range m.trees() {
		if err := tree.Reach(objects, id, p.want); err != nil {
			return Moved{}, err
		}
	}
	if err := p.survey(ctx); err != nil {
		return Moved{}, err
	}
	if err := p.send(ctx, objects); err != nil {
		return Moved{}, err
	}

	m.Shares = p.shares
	text, err := json.Marshal(m)
	if err != nil {
		return Moved{}, err
	} else if len(text) > maxManifest {
		return Moved{}, api.Errorf(api.TooLarge, "the snapshot's manifest is past the limit of %s", api.Size(maxManifest))
	}
	if err = r.writeSealed(ctx, r.keys.manifestKey(m.Name), text, there); errors.Is(err, fs.ErrExist) {
		if there, err = r.has(ctx, &m); err == nil && !there {
			err = api.Errorf(api.Conflict, "another push to %s is writing %q", r.url, m.Name).WithHint("try again")
		}
	}
	return p.moved, err
}

// has reports whether the snapshot is there, and refuses a name that another has.
func (r *Remote) has(ctx context.Context, m *Manifest) (bool, error) {
	other, err := r.readManifest(ctx, r.keys.manifestKey(m.Name))
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err == nil && !other.equal(&m.Content) {
		return false, api.Errorf(api.Conflict, "%s has another snapshot named %q", r.url, m.Name).WithHint("choose another with --name")
	}
	return err == nil, err
}

func (p *push) want(id object.ID, names bool) bool {
	visited, known := p.unsent[id]
	if p.unsent[id] = visited || names; !known {
		p.order = append(p.order, id)
	}
	return !visited
}

// survey finds what is there already. It passes over a pack that is cut short, or
// whose index is missing or damaged.
func (p *push) survey(ctx context.Context) error {
	sizes, err := p.sizes(ctx, packs)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight)
	for id, size := range sizes {
		if !isPackID(id) {
			continue
		}
		group.Go(func() error {
			places, err := p.readIndex(ctx, id)
			if errors.Is(err, fs.ErrNotExist) || errors.Is(err, api.Damaged) {
				return nil
			} else if err == nil && places[len(places)-1].end == size {
				p.use(id, places)
			}
			return err
		})
	}
	return group.Wait()
}

func (p *push) use(pack string, places []place) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s := share{Pack: pack}
	for i, place := range places {
		if _, wanted := p.unsent[place.id]; wanted {
			delete(p.unsent, place.id)
			s.add(i)
		}
	}
	if s.Objects != nil {
		p.shares = append(p.shares, s)
	}
}

// send fills one pack while others travel.
func (p *push) send(ctx context.Context, objects object.Getter) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(inFlight - 1)
	next, left := new(pack), len(p.unsent)
	for _, id := range p.order {
		if _, unsent := p.unsent[id]; !unsent {
			continue
		}
		data, err := objects.Get(id)
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return cmp.Or(group.Wait(), err)
		}
		next.add(p.keys, id, data)
		if left--; left == 0 || next.full() {
			full, s := next, share{Pack: newPackID()}
			for i := range full.count() {
				s.add(i)
			}
			next, p.shares = new(pack), append(p.shares, s)
			p.moved.Objects += full.count()
			p.moved.Bytes += api.Size(len(full.data))
			group.Go(func() error { return p.writePack(ctx, s.Pack, full) })
		}
	}
	return group.Wait()
}

func (r *Remote) writePack(ctx context.Context, id string, p *pack) error {
	if err := r.storage.write(ctx, packs+id, p.data, true); err != nil {
		return err
	}
	return r.writeSealed(ctx, indexes+id, p.index, true)
}
