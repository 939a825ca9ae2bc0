package disk

import (
	"encoding/binary"
	"os"

	"golang.org/x/sys/unix"
)

// An open counts, because it may be for a mapping.
const (
	fileEvents   = unix.FAN_OPEN | unix.FAN_MODIFY | unix.FAN_ATTRIB | unix.FAN_CLOSE_WRITE
	nameEvents   = unix.FAN_CREATE | unix.FAN_DELETE | unix.FAN_MOVE
	folderEvents = fileEvents | nameEvents | unix.FAN_ONDIR | unix.FAN_EVENT_ON_CHILD
)

// maxNames bounds the names that a watch remembers. Past it, their folders are listed.
var maxNames = 1 << 14

// A handle names an inode as events do: by its file system, and a type and bytes
// that no later inode will have.
type handle string

// A watch learns where an upper layer may have changed.
//
// Each folder has a mark. So has each file, for as long as the kernel caches it: an
// overlay may reach a file by another of its names, in a folder that has no mark.
type watch struct {
	queue   *queue
	disk    []byte // the id of the file system
	failure error

	// These are under the queue's lock, and nothing there looks into a node.
	handles map[handle]bool
	touched map[*node]bool
	crowded map[*node]bool // folders with more new names than are remembered
	names   map[place]bool
	lost    bool // events were missed
	inPass  bool
}

// newWatch returns nil on a host where none would work.
func newWatch(top *folder) *watch {
	if !overlaysRaiseEvents() {
		return nil
	}
	q, err := sharedQueue()
	if err != nil {
		return nil
	}
	return q.newWatch(top)
}

func (q *queue) newWatch(top *folder) *watch {
	var disk unix.Statfs_t
	w := &watch{queue: q, handles: map[handle]bool{}, touched: map[*node]bool{}, crowded: map[*node]bool{}, names: map[place]bool{}, lost: true}
	w.failure = unix.Fstatfs(top.fd, &disk)
	for _, half := range disk.Fsid.Val {
		w.disk = binary.NativeEndian.AppendUint32(w.disk, uint32(half))
	}
	return w
}

func (w *watch) handleOf(f *folder, name string) (handle, error) {
	h, _, err := unix.NameToHandleAt(f.fd, name, 0)
	if err != nil {
		return "", os.NewSyscallError("name_to_handle_at", err)
	}
	return handle(string(w.disk) + string(binary.NativeEndian.AppendUint32(nil, uint32(h.Type()))) + string(h.Bytes())), nil
}

func (w *watch) mark(action uint, events uint64, f *folder, name string) error {
	return os.NewSyscallError("fanotify_mark", unix.FanotifyMark(w.queue.fd, action|unix.FAN_MARK_DONT_FOLLOW, events, f.fd, name))
}

// add watches a node, and reports whether that very inode was watched already.
func (w *watch) add(f *folder, name string, n *node) (known bool) {
	if w == nil || w.failure != nil {
		return false
	}
	h, err := w.handleOf(f, name)
	if w.failure = err; err != nil {
		return false
	}
	known = w.queue.route(h, w, n)
	if n.listing == nil {
		w.failure = w.mark(unix.FAN_MARK_ADD|unix.FAN_MARK_EVICTABLE, fileEvents, f, name)
	} else if !known {
		w.failure = w.mark(unix.FAN_MARK_ADD, folderEvents, f, name)
	}
	return known
}

// forget is for a node that is gone, and its mark with it.
func (w *watch) forget(n *node) {
	if w != nil {
		w.queue.mu.Lock()
		defer w.queue.mu.Unlock()
		w.queue.unroute(n.handle, w, n)
	}
}

// covers reports whether the top folder still has its mark. Unmounting takes all
// marks away, and raises no event.
func (w *watch) covers(top *folder) bool {
	h, err := w.handleOf(top, ".")
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	// Removing an event that was never asked for fails only if there is no mark.
	return err == nil && w.handles[h] && w.mark(unix.FAN_MARK_REMOVE, unix.FAN_ACCESS, top, ".") == nil
}

func (w *watch) isQuiet() bool {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	w.queue.drain()
	return !w.lost && len(w.touched) == 0 && len(w.names) == 0
}

// beginPass turns the events so far into suspects, and reports whether none was missed.
func (w *watch) beginPass(m *mirror) (complete bool) {
	w.queue.mu.Lock()
	w.queue.drain()
	touched, crowded, names, lost := w.touched, w.crowded, w.names, w.lost
	w.touched, w.crowded, w.names = map[*node]bool{}, map[*node]bool{}, map[place]bool{}
	w.lost, w.inPass = false, true
	w.queue.mu.Unlock()

	for n := range touched {
		delete(m.held, n) // it may have been closed
		if n.suspect(); crowded[n] {
			n.listing.whole = true
		}
	}
	for at := range names {
		at.in.suspectName(at.name)
	}
	return !lost
}

// endPass drops the events of the pass's own opens, and says why the watch is of no
// further use, if so.
func (w *watch) endPass() error {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	w.queue.drain()
	w.inPass = false
	return w.failure
}

// end removes the marks, if path still leads to them, and the routes.
func (w *watch) end(path string, top *node) {
	if f, err := openTop(path); err == nil {
		if top != nil && w.covers(f) {
			w.unmark(f, ".", top)
		}
		f.close()
	}
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	for h := range w.handles {
		delete(w.queue.routes, h)
	}
}

// unmark does what it can: a mark that stays goes with its inode.
func (w *watch) unmark(f *folder, name string, n *node) {
	events := uint64(fileEvents)
	if n.listing != nil {
		events = folderEvents
	}
	w.queue.mu.Lock()
	if w.handles[n.handle] { // or else another watch has taken it over
		_ = w.mark(unix.FAN_MARK_REMOVE, events, f, name)
	}
	w.queue.mu.Unlock()
	if n.listing != nil {
		_ = f.enter(name, func(sub *folder) error {
			for name, c := range n.listing.children {
				w.unmark(sub, name, c.node)
			}
			return nil
		})
	}
}
