package disk

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/snapshot/object"
	"github.com/fumehood/fumehood/internal/snapshot/tree"
)

// A pass brings a mirror up to date, and stores what changed. Events only tell it
// where to look: what it finds there, it judges as a scan does.
type pass struct {
	*mirror
	ctx    context.Context
	space  *object.Space
	owners Owners
	watch  *watch // may be nil
	number uint32

	scan     bool                   // look at everything, and not only at the suspects
	stopped  bool                   // nothing has a file open
	faults   bool                   // see [notesFaults]
	restored map[uint64]*tree.Entry // by inode: what was just written needs no reading

	shared []*node // changed, and with several names
	bereft []*node // lost a name
}

func (p *pass) run(top *folder) error {
	stat, err := top.stat(".")
	if err != nil {
		return err
	}
	if p.top == nil || p.top.inode != stat.Ino {
		*p.mirror, p.scan = *newMirror(), true
		p.top = p.nodeOf(&stat)
	}
	p.faults = notesFaults(top.fd)
	for n := range p.held {
		n.suspect()
	}
	// A file's other names are known only once every move has been seen. A node is
	// read once in a pass, so a further round is the last unless names keep changing.
	for round := 0; round == 0 || (p.top.listing.suspects != nil && round < 8); round++ {
		if err := p.readFolder(top, p.top, &stat); err != nil {
			return err
		}
		p.scan = false
		p.followLinks()
	}
	return nil
}

// followLinks forgets the nodes that are gone, and suspects the names that are behind.
func (p *pass) followLinks() {
	for i := 0; i < len(p.bereft); i++ {
		if n := p.bereft[i]; n != whiteout && len(n.places) == 0 {
			p.bereft = append(p.bereft, p.forget(n)...)
			p.watch.forget(n)
		}
	}
	followed := map[*node]bool{}
	for _, n := range slices.Concat(p.shared, p.bereft) {
		if n.listing != nil || len(n.places) == 0 || followed[n] {
			continue
		}
		followed[n] = true
		for _, at := range n.places {
			if n.pass != p.number || at.in.listing.children[at.name].stored != n.revision {
				at.in.suspectName(at.name)
			}
		}
	}
	p.shared, p.bereft = nil, nil
}

// nodeOf finds a node by its inode, so what was moved is not read again.
func (p *pass) nodeOf(stat *unix.Stat_t) *node {
	kind := kindOf(stat)
	n := p.inodes[stat.Ino]
	if n == nil || n.entry.Kind != kind {
		n = &node{inode: stat.Ino, entry: tree.Entry{Kind: kind}}
		if p.inodes[stat.Ino] = n; kind == tree.Folder {
			n.listing = &listing{children: map[string]child{}, whole: true}
		}
	}
	return n
}

func (p *pass) readFolder(f *folder, n *node, stat *unix.Stat_t) (err error) {
	l, settled := n.listing, hasTicked(stat.Ctim)
	// A new folder may have the inode number of an old one, but never its handle.
	if known := p.watch.add(f, ".", n); !known && p.watch != nil {
		l.whole = true
	}
	names := slices.Sorted(maps.Keys(l.suspects))
	changes := map[string]*tree.Entry{}
	if l.whole || p.scan {
		if names, err = f.list(); err != nil {
			return err
		}
		for name := range l.children {
			if _, found := slices.BinarySearch(names, name); !found {
				p.note(n, name, nil, changes)
			}
		}
	}
	l.suspects, l.whole = nil, false
	for _, name := range names {
		found, err := p.look(f, name)
		if err != nil {
			return f.blame(name, err)
		}
		if p.note(n, name, found, changes); p.size > maxEntries {
			return errTooMany()
		}
	}

	e := p.owners.describe(stat)
	if n.settled && n.ctime == stat.Ctim.Nano() {
		e.Accessed = n.entry.Accessed // the host's listing it is no change
	}
	n.ctime, n.settled = stat.Ctim.Nano(), settled
	if e.Content, err = tree.Edit(p.space, n.entry.Content, changes); err != nil {
		return err
	}
	if err := p.owners.readAttributes(f.fd, &e); err != nil {
		return err
	}
	p.update(n, &e)
	return nil
}

// note records what a name now stands for, which may be nothing.
func (p *pass) note(in *node, name string, found *node, changes map[string]*tree.Entry) {
	old := in.listing.children[name]
	if old.node == found && (found == nil || old.stored == found.revision) {
		return
	}
	if old.node != found && old.node != nil {
		p.detach(in, name)
		p.bereft = append(p.bereft, old.node)
	}
	if found == nil {
		changes[name] = nil
		return
	}
	if old.node != found {
		p.attach(in, name, found)
	}
	if len(found.places) > 1 {
		p.shared = append(p.shared, found)
	}
	in.listing.children[name], changes[name] = child{found, found.revision}, &found.entry
}

// look returns the node under a name, up to date, or nil.
func (p *pass) look(f *folder, name string) (*node, error) {
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	stat, err := f.stat(name)
	switch kind := kindOf(&stat); {
	case err != nil || kind == 0:
		return nil, ignore(err, unix.ENOENT)
	case kind == tree.Whiteout:
		return whiteout, nil
	}
	n := p.nodeOf(&stat)
	if n.listing != nil {
		return n, f.enter(name, func(sub *folder) error { return p.readFolder(sub, n, &stat) })
	}
	if n.pass == p.number {
		return n, nil
	}
	n.pass = p.number
	return n, p.refresh(f, name, n, &stat)
}

// refresh reads anything but a folder again, unless it is surely as it was.
func (p *pass) refresh(f *folder, name string, n *node, stat *unix.Stat_t) (err error) {
	sameTime := n.ctime == stat.Ctim.Nano()
	// The store drops an object that it finds damaged, and reading the file mends that.
	unchanged := sameTime && n.settled && (n.entry.Content.IsZero() || p.space.Has(n.entry.Content))
	if !unchanged || p.scan {
		p.watch.add(f, name, n)
	}
	if p.stopped || p.scan {
		delete(p.held, n)
	}
	isFile := n.entry.Kind == tree.File
	// A watch must know of every writer, even one that has yet to write.
	if unchanged && (!isFile || p.watch == nil || p.stopped || p.held[n]) {
		return nil
	}

	settled := hasTicked(stat.Ctim) && (p.faults || !isFile)
	e := p.owners.describe(stat)
	if stat.Nlink > 1 {
		if e.Link = n.entry.Link; e.Link == 0 {
			e.Link = p.newLink(f.path(name))
		}
	}
	switch restored := p.restored[n.inode]; {
	case restored != nil:
		e = *restored
	case e.Kind == tree.Symlink:
		e.Target, err = f.readLink(name)
	case isFile:
		var fd int
		if fd, err = openQuietly(f.fd, name, unix.O_NOFOLLOW|unix.O_NONBLOCK); err != nil {
			return err
		}
		if delete(p.held, n); !p.stopped && hasWriter(fd, stat.Uid) {
			p.held[n] = true
		}
		if unchanged {
			return unix.Close(fd)
		}
		if p.held[n] {
			// Writing a file out is dear, so it is done only for one that has come to rest.
			settled = settled && sameTime && protectPages(fd)
		}
		file := os.NewFile(uintptr(fd), name)
		err = errors.Join(p.owners.readAttributes(fd, &e), tree.PutContent(p.space, &e, file), file.Close())
	}
	n.ctime, n.settled = stat.Ctim.Nano(), settled
	p.update(n, &e)
	return err
}
