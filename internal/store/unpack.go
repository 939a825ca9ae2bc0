package store

import (
	"archive/tar"
	"errors"
	"io"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// Names with a meaning in an OCI layer.
const (
	whiteoutPrefix = ".wh."         // .wh.NAME removes NAME
	reservedPrefix = ".wh..wh."     // the bookkeeping of AUFS
	opaqueMarker   = ".wh..wh..opq" // removes everything in its folder
)

// Unpack applies an uncompressed OCI layer. It stops at the archive's end
// marker, and leaves what follows unread.
func (d *Draft) Unpack(layer io.Reader) error {
	archive := tar.NewReader(layer)
	devices := map[string]bool{} // by ID, which bounds the memory that long names take
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, err := localName(header.Name)
		if err != nil {
			return entryError(header.Name, err)
		}
		dir, base := path.Dir(name), path.Base(name)
		target, _ := localName(header.Linkname)
		switch {
		case base == opaqueMarker:
			err = errors.Join(d.meter.skip(), d.removeLowerContent(dir))
		case header.Typeflag == tar.TypeXGlobalHeader || strings.HasPrefix(name, reservedPrefix):
			err = d.meter.skip()
		case strings.HasPrefix(base, whiteoutPrefix):
			err = errors.Join(d.meter.skip(), d.removeLower(dir, base[len(whiteoutPrefix):]))
		case header.Typeflag == tar.TypeChar || header.Typeflag == tar.TypeBlock,
			header.Typeflag == tar.TypeLink && devices[ID(target)]:
			devices[ID(name)] = true
			err = d.meter.skip()
		default:
			err = d.add(header, archive)
		}
		if err != nil {
			return entryError(header.Name, err)
		}
	}
}

// removeLower hides what lower layers have at dir/base. What this layer put
// there stays, whichever came first in the archive.
func (d *Draft) removeLower(dir, base string) error {
	if base == "" || base == "." || base == ".." {
		return api.Errorf(api.Invalid, "it is a whiteout that names no file")
	}
	found, err := d.view.find(path.Join(dir, base))
	switch {
	case err != nil:
		// Overlayfs lists a needless whiteout as a file that cannot be opened.
		return ignore(err, unix.ENOENT, unix.ENOTDIR)
	case found.trees[0] != d.tree:
		return d.add(&tar.Header{Name: found.path, Typeflag: typeWhiteout}, nil)
	case len(found.trees) > 1:
		return d.removeLowerContent(found.path)
	}
	return nil
}

// removeLowerContent hides what lower layers have in a folder.
func (d *Draft) removeLowerContent(dir string) error {
	folder, err := d.view.resolve(dir, d.ownFolder)
	if err != nil || len(folder.trees) == 1 {
		return err
	}
	if folder.path == "." {
		// Overlayfs ignores the attribute on a layer's top folder.
		for _, lower := range folder.trees[1:] {
			names, err := lower.list(".")
			if err != nil {
				return err
			}
			for _, name := range names {
				if err := d.removeLower(".", name); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if err := d.markOpaque(folder.path); err != nil {
		return err
	}
	return d.tree.walk(folder.path, func(name string, e *entry) error {
		if e.Typeflag != typeWhiteout {
			return nil
		}
		if err := d.enter(path.Dir(name)); err != nil {
			return err
		}
		return d.tree.removeAll(name) // needless now
	})
}
