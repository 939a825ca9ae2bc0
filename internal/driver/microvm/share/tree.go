package share

import (
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// forGood is how many seconds the kernel may cache what only it can change.
const forGood = 1 << 30

// tree is what the kernel knows of the folder.
type tree struct {
	fuse.RawFileSystem // refuses what is not implemented
	root               int
	live               func(name string) bool
	invalidate         func(node uint64)

	mu      sync.Mutex // held through any call that uses a path
	nodes   map[uint64]*node
	handles map[uint64]*handle
	lastID  uint64 // of either
	// prefixes keep the inode numbers of the host's file systems apart.
	prefixes   map[uint64]uint64
	lastPrefix uint64
}

// node is a name that the kernel has looked up. It holds no descriptor, and each
// hard link has its own.
type node struct {
	nodeState
	parent   *node // nil for the root, and once it is removed
	children map[string]*node
	open     map[*handle]bool
	source   [2]uint64 // device and inode; zero after a restore
}

type nodeState struct {
	ID, Lookups uint64
	Name        string
	Inode       uint64 // as the kernel was first told, whatever the host's becomes
	Kind        uint32
	Live        bool
}

func newTree(root int, live func(string) bool, invalidate func(uint64)) *tree {
	t := &tree{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), root: root, live: live, invalidate: invalidate,
		nodes: map[uint64]*node{}, handles: map[uint64]*handle{}, prefixes: map[uint64]uint64{}, lastID: fuse.FUSE_ROOT_ID,
	}
	t.nodes[fuse.FUSE_ROOT_ID] = &node{nodeState: nodeState{ID: fuse.FUSE_ROOT_ID, Inode: 1, Kind: unix.S_IFDIR}}
	return t
}

func (t *tree) newID() uint64 {
	t.lastID++
	return t.lastID
}

func (t *tree) inode(device, inode uint64) uint64 {
	if t.prefixes[device] == 0 {
		t.lastPrefix++
		t.prefixes[device] = t.lastPrefix
	}
	return inode ^ t.prefixes[device]<<44
}

func (n *node) attach(parent *node, name string) {
	parent.children[name].detach()
	if parent.children == nil {
		parent.children = map[string]*node{}
	}
	n.parent, n.Name, parent.children[name] = parent, name, n
}

func (n *node) detach() {
	if n != nil && n.parent != nil {
		delete(n.parent.children, n.Name)
		n.parent = nil
	}
}

const pathOnly = unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC

// reach returns a descriptor of a node. It goes a name at a time, since a sandbox
// with an rw mount has no openat2.
func (t *tree) reach(n *node) (int, error) {
	if n == nil {
		return -1, unix.ESTALE
	}
	var names []string
	top := n
	for ; top.parent != nil; top = top.parent {
		if names = append(names, top.Name); len(names) > unix.PathMax {
			return -1, unix.ELOOP
		}
	}
	if top.ID != fuse.FUSE_ROOT_ID {
		for h := range n.open {
			return unix.FcntlInt(uintptr(h.fd), unix.F_DUPFD_CLOEXEC, 0)
		}
		return -1, unix.ENOENT
	}
	fd, err := unix.FcntlInt(uintptr(t.root), unix.F_DUPFD_CLOEXEC, 0)
	for i := len(names) - 1; i >= 0 && err == nil; i-- {
		folder := fd
		fd, err = unix.Openat(folder, names[i], pathOnly, 0)
		_ = unix.Close(folder)
	}
	return fd, err
}

// with calls use on a node and its descriptor, under the lock.
func (t *tree) with(id uint64, use func(n *node, fd int) error) fuse.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return fuse.ToStatus(t.using(id, use))
}

func (t *tree) using(id uint64, use func(n *node, fd int) error) error {
	fd, err := t.reach(t.nodes[id])
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(t.nodes[id], fd)
}

// within is [tree.with] for a call about a name in a folder.
func (t *tree) within(folder uint64, name string, use func(parent *node, fd int) error) fuse.Status {
	if !isName(name) {
		return fuse.EINVAL
	}
	return t.with(folder, use)
}

func isName(name string) bool {
	return name != "" && name != "." && name != ".." && !strings.Contains(name, "/")
}

// pathOf is for calls that take no descriptor that was opened as a path. It leads
// to a link itself, never through one.
func pathOf(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// enter tells the kernel of a name, and counts that.
func (t *tree) enter(parent *node, folder int, name string, out *fuse.EntryOut) error {
	fd, err := unix.Openat(folder, name, pathOnly, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var stat syscall.Stat_t
	if err := syscall.Fstat(fd, &stat); err != nil {
		return err
	}
	n, source, kind := parent.children[name], [2]uint64{stat.Dev, stat.Ino}, stat.Mode&unix.S_IFMT
	if n == nil || n.Kind != kind || (n.Live && n.source != source && n.source != [2]uint64{}) { // the host has replaced it
		live := parent.Live || (parent.ID == fuse.FUSE_ROOT_ID && t.live(name))
		n = &node{nodeState: nodeState{ID: t.newID(), Inode: t.inode(stat.Dev, stat.Ino), Kind: kind, Live: live}}
		n.attach(parent, name)
		t.nodes[n.ID] = n
	}
	n.source = source
	n.Lookups++
	if out.NodeId, out.AttrValid = n.ID, n.describe(&stat, &out.Attr); !parent.Live {
		out.EntryValid = forGood
	}
	return nil
}

// describe returns for how many seconds the attributes hold.
func (n *node) describe(stat *syscall.Stat_t, out *fuse.Attr) uint64 {
	out.FromStat(stat)
	if out.Ino = n.Inode; n.Live || (n.Kind != unix.S_IFDIR && stat.Nlink > 1) { // another name may change it
		return 0
	}
	return forGood
}

func (t *tree) Forget(id, lookups uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	n := t.nodes[id]
	if n == nil || id == fuse.FUSE_ROOT_ID {
		return
	}
	if n.Lookups -= min(lookups, n.Lookups); n.Lookups == 0 {
		n.detach()
		delete(t.nodes, id)
	}
}
