package store

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// redirectRecord says where the lower layers have a folder that was renamed.
// Only root's overlays rename so.
const redirectRecord = xattrRecord + "trusted.overlay.redirect"

// Absorb adds what was written to upper, the upper layer of an overlay over the
// draft's lower layers, but for the names in omit. Nothing may be writing to it.
func (d *Draft) Absorb(ctx context.Context, upper string, omit []string) error {
	a := absorption{Draft: d, upper: tree{upper, d.tree.opaque}, lowers: View{d.view.trees[1:]}, omit: omit, links: hardLinks{}}
	return a.folder(ctx, ".", ".")
}

type absorption struct {
	*Draft
	upper  tree
	lowers View
	omit   []string
	links  hardLinks
}

// folder absorbs the content of name, which the lower layers have at origin.
func (a absorption) folder(ctx context.Context, name, origin string) error {
	children, err := a.upper.list(name)
	if err != nil {
		return entryError(name, err)
	}
	for _, base := range children {
		child := path.Join(name, base)
		if slices.Contains(a.omit, child) {
			continue
		}
		e, err := a.upper.describe(child)
		if err = cmp.Or(ctx.Err(), err); err != nil {
			return entryError(child, err)
		}
		from := cmp.Or(e.PAXRecords[redirectRecord], base)
		if !path.IsAbs(from) {
			from = path.Join(origin, from)
		}
		if err := a.entry(child, e, from); err != nil {
			return entryError(child, err)
		}
		if e.Typeflag == tar.TypeDir {
			if err := a.folder(ctx, child, from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a absorption) entry(name string, e *entry, origin string) error {
	renamed := e.Typeflag == tar.TypeDir && e.PAXRecords[redirectRecord] != ""
	if e.Typeflag == typeWhiteout || a.upper.isOpaque(e) || renamed {
		if err := a.erase(name); err != nil || e.Typeflag == typeWhiteout {
			return err
		}
	}
	if renamed { // which a layer cannot say, so it gets a copy
		err := a.lowers.Walk(origin, func(header *tar.Header, content io.Reader) error { return a.AddBeneath(name, header, content) })
		if err := ignore(err, unix.ENOENT); err != nil {
			return err
		}
	}
	return a.upper.withContent(name, e, func(content io.Reader) error { return a.add(a.links.header(name, e), content) })
}

// erase removes name from the draft, and hides what the lower layers have there.
func (d *Draft) erase(name string) error {
	name, err := d.place(name)
	if err != nil {
		return err
	}
	if err := d.tree.removeAll(name); err != nil {
		return err
	}
	return d.removeLower(path.Dir(name), path.Base(name))
}

// AddBeneath is [Draft.Add] for an entry that is named relative to top.
func (d *Draft) AddBeneath(top string, header *tar.Header, content io.Reader) error {
	moved := *header
	if moved.Name = path.Join(top, header.Name); header.Typeflag == tar.TypeLink {
		moved.Linkname = path.Join(top, header.Linkname)
	}
	return d.Add(&moved, content)
}
