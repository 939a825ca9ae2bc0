package disk

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
	"github.com/fumehood/fumehood/internal/store"
)

// stageName is the folder, beside an upper layer, that holds what a restore will move in.
const stageName = "../restore"

func removeStage(top *folder) error { return top.remove(stageName) }

// Restore is a change of an upper layer that is ready to be made. It needs either
// Commit or Discard, and until then nothing else may use its [Upper].
type Restore struct {
	upper   *Upper
	target  object.ID
	top     *folder // nil once it is over
	builder builder // its shelf is the stage, which is made only if needed
	plan    step
}

// A step is what becomes of one name. With neither staged nor folder, it is removed.
type step struct {
	name   string
	staged string      // its replacement
	folder *tree.Entry // it stays, and becomes this by its steps
	steps  []step
	hides  bool // the replacement is a whiteout
}

// Prepare writes all that the folder at path lacks of target beside it. Its sandbox
// must be stopped. If that fails, the folder is as it was.
func (u *Upper) Prepare(ctx context.Context, path string, target object.ID) (*Restore, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	r, err := u.prepare(ctx, path, target)
	if errors.Is(err, api.Damaged) {
		// The damage may be in the present tree, or in what the folder can mend.
		u.reset()
		return u.prepare(ctx, path, target)
	}
	return r, err
}

func (u *Upper) prepare(ctx context.Context, path string, target object.ID) (*Restore, error) {
	top, err := u.open(path)
	if err != nil {
		return nil, err
	}
	r := &Restore{upper: u, target: target, top: top}
	r.builder = builder{ctx: ctx, objects: u.space, owners: u.owners, reuse: r.reuse, made: map[uint64]*tree.Entry{}}
	if err = removeStage(top); err == nil {
		err = u.capture(ctx, top, true)
	}
	var after tree.Entry
	if err == nil {
		after, err = tree.Top(u.space, target)
	}
	if target.IsZero() {
		after.Modified = time.Now().UnixNano()
		after.Accessed = after.Modified
		if u.owners.Privilege == store.SingleID { // it has no root
			after.UID, after.GID = u.owners.swap(0, 0)
		}
	}
	if err == nil {
		r.plan, err = r.planFolder(new(folder), &u.mirror.top.entry, &after)
	}
	if err != nil {
		r.Discard()
		return nil, err
	}
	return r, nil
}

// planFolder stages what differs in a folder that stays. at only says where that is.
func (r *Restore) planFolder(at *folder, before, after *tree.Entry) (step, error) {
	plan := step{name: after.Name, folder: after}
	differences, err := tree.Compare(r.upper.space, before.Content, after.Content)
	if err := errors.Join(err, r.upper.owners.admit(after), r.builder.ctx.Err()); err != nil {
		return plan, err
	}
	for _, d := range differences {
		next := step{name: d.Name}
		switch {
		case d.New == nil:
		case d.Old != nil && d.Old.Kind == tree.Folder && d.New.Kind == tree.Folder:
			next, err = r.planFolder(&folder{parent: at, name: d.Name, depth: at.depth + 1}, d.Old, d.New)
		default:
			next.hides = d.New.Kind == tree.Whiteout
			next.staged, err = r.stage(at, d.New)
		}
		if err != nil {
			return plan, at.blame(d.Name, err)
		}
		plan.steps = append(plan.steps, next)
	}
	return plan, nil
}

// stage makes an entry that is bound for at. A restore that only removes stages
// nothing, and so works on a full disk.
func (r *Restore) stage(at *folder, e *tree.Entry) (name string, err error) {
	if r.builder.shelf == nil {
		if err := unix.Mkdirat(r.top.fd, stageName, 0o700); err != nil {
			return "", err
		}
		fd, err := openQuietly(r.top.fd, stageName, unix.O_DIRECTORY|unix.O_NOFOLLOW)
		if err != nil {
			return "", err
		}
		r.builder.shelf = &folder{fd: fd}
	}
	in := *at
	in.fd, name = r.builder.shelf.fd, strconv.Itoa(r.builder.entries)
	return name, r.builder.create(&in, name, e)
}

// reuse shelves the file that the layer has already, as some of its names may stay.
func (r *Restore) reuse(e *tree.Entry, shelved string) (bool, error) {
	n := r.upper.mirror.links[e.Link]
	if n == nil || !n.entry.Equal(e) {
		return false, nil
	}
	r.builder.made[n.inode] = e
	path := n.path()
	return true, r.top.descend(path[:len(path)-1], func(f *folder) error {
		return unix.Linkat(f.fd, path[len(path)-1], r.builder.shelf.fd, shelved, 0)
	})
}

// Commit makes the change. If it fails or is cut short, another restore to the same
// target finishes it.
func (r *Restore) Commit() error {
	u := r.upper
	u.mu.Lock()
	defer u.mu.Unlock()
	if r.top == nil {
		return api.Errorf(api.Internal, "the restore is over")
	}
	defer r.Discard()
	err := r.carryOut(r.top, &r.plan, u.mirror.top)
	if err == nil {
		err = removeStage(r.top) // before its links are counted
	}
	if err != nil {
		u.reset()
		return err
	}
	err = u.run(r.top, &pass{ctx: context.Background(), stopped: true, restored: r.builder.made})
	if err != nil {
		slog.Warn("note a restored folder, which the next snapshot will read whole", "error", err)
	}
	if err != nil || r.target.IsZero() {
		u.head.Store(&r.target)
	}
	return nil
}

func (r *Restore) carryOut(f *folder, plan *step, n *node) error {
	// Removals go first, to make room.
	for _, s := range plan.steps {
		if n.suspectName(s.name); s.folder == nil {
			if err := f.remove(s.name); err != nil {
				return f.blame(s.name, err)
			}
		}
	}
	for _, s := range plan.steps {
		var err error
		if s.folder != nil {
			err = f.enter(s.name, func(sub *folder) error { return r.carryOut(sub, &s, n.listing.children[s.name].node) })
		} else if s.staged != "" {
			err = unix.Renameat(r.builder.shelf.fd, s.staged, f.fd, s.name)
		}
		if err == nil && s.hides {
			err = r.upper.owners.noteWhiteouts(f)
		}
		if err != nil {
			return f.blame(s.name, err)
		}
	}
	return r.upper.owners.reapply(f, plan.folder)
}

// Discard drops what was staged. After Commit it does nothing.
func (r *Restore) Discard() {
	if r.top == nil {
		return
	}
	if r.builder.shelf != nil {
		r.builder.shelf.close()
	}
	if err := removeStage(r.top); err != nil {
		slog.Warn("remove what a restore staged, which the next one will try again", "error", err)
	}
	r.top.close()
	r.top = nil
}
