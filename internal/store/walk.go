package store

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Visit takes one entry. Its content can be read only during the call.
type Visit func(header *tar.Header, content io.Reader) error

// List returns the sorted names in a folder.
func (v View) List(name string) ([]string, error) {
	folder, err := v.resolve(name, nil)
	if err != nil {
		return nil, &fs.PathError{Op: "list", Path: name, Err: err}
	}
	children, err := folder.children()
	names := make([]string, len(children))
	for i, child := range children {
		names[i] = path.Base(child.path)
	}
	return names, err
}

// Walk visits what name leads to and all that is beneath it, a folder before its
// content. Entries, and the targets of hard links, are named relative to it.
func (v View) Walk(name string, visit Visit) error {
	top, err := v.resolve(name, nil)
	if err == nil && top.path == "." { // of which resolve knows only that it is a folder
		top.entry, err = top.trees[0].describe(".")
	}
	if err != nil {
		return &fs.PathError{Op: "walk", Path: name, Err: err}
	}
	return top.walk(".", hardLinks{}, visit)
}

func (n node) walk(name string, links hardLinks, visit Visit) error {
	err := n.trees[0].withContent(n.path, n.entry, func(content io.Reader) error { return visit(links.header(name, n.entry), content) })
	if err != nil {
		return err
	}
	children, err := n.children()
	if err != nil {
		return err
	}
	for _, child := range children {
		if err := child.walk(path.Join(name, path.Base(child.path)), links, visit); err != nil {
			return err
		}
	}
	return nil
}

// children returns what is in a folder, by name, and nothing of a file.
func (n node) children() (children []node, err error) {
	if n.Typeflag != tar.TypeDir {
		return nil, nil
	}
	var names []string
	for _, t := range n.trees {
		own, err := t.list(n.path)
		if err != nil {
			return nil, err
		}
		names = append(names, own...)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if child, err := n.child(name); err == nil {
			children = append(children, child)
		} else if !errors.Is(err, unix.ENOENT) { // which a whiteout is
			return nil, err
		}
	}
	return children, nil
}

// hardLinks has the first name of each inode that has several.
type hardLinks map[uint64]string

// header describes an entry under a name: as a hard link, if it had another.
func (h hardLinks) header(name string, e *entry) *tar.Header {
	header := e.Header
	header.Name = name
	if e.links < 2 || e.Typeflag == tar.TypeDir {
		return &header
	}
	if first, seen := h[e.inode]; seen {
		header.Typeflag, header.Linkname, header.Size = tar.TypeLink, first, 0
	} else {
		h[e.inode] = name
	}
	return &header
}
