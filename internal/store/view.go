package store

import (
	"archive/tar"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// maxLinks is how many links one name may pass through, as in the kernel.
const maxLinks = 40

var (
	errOutside     = api.Errorf(api.Invalid, "it points outside the image's root")
	errLinkOutside = api.Errorf(api.Invalid, "a link on its path leads outside the image's root")
	errLinkBroken  = api.Errorf(api.Invalid, "a link on its path leads to nothing in the image")
)

// View reads a stack of layers as overlayfs would show it, with no mount.
// Links are followed as inside a sandbox, so none leads to a file of the host.
type View struct {
	trees []tree // top first
}

// View returns the merged view of the given layers, bottom first.
func (s *Store) View(ids ...string) View {
	var v View
	for _, id := range slices.Backward(ids) {
		v.trees = append(v.trees, s.tree(id))
	}
	return v
}

// Open implements [fs.FS], for regular files and the attributes of folders.
func (v View) Open(name string) (fs.File, error) {
	found, err := v.resolve(name, nil)
	if err == nil && found.Typeflag != tar.TypeReg && found.Typeflag != tar.TypeDir {
		err = fs.ErrInvalid
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	file, err := found.trees[0].open(found.path, unix.O_RDONLY)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return file, nil
}

// Describe returns an entry's header, without following a link at its end.
func (v View) Describe(name string) (*tar.Header, error) {
	found, err := v.find(name)
	if err != nil {
		return nil, &fs.PathError{Op: "describe", Path: name, Err: err}
	}
	return &found.Header, nil
}

// A node is what a view shows at one path.
type node struct {
	*entry
	path  string // free of links
	trees []tree // the layer that it comes from, then those that a folder merges with
}

// child looks a name up in a folder.
func (n node) child(name string) (node, error) {
	if n.Typeflag != tar.TypeDir {
		return node{}, unix.ENOTDIR
	}
	found := node{path: path.Join(n.path, name)}
	for _, t := range n.trees {
		e, err := t.describe(found.path)
		if errors.Is(err, unix.ENOENT) {
			continue
		} else if err != nil {
			return node{}, err
		}
		if e.Typeflag == typeWhiteout || (found.entry != nil && e.Typeflag != tar.TypeDir) {
			break
		}
		if found.entry == nil {
			found.entry = e
		}
		found.trees = append(found.trees, t)
		if e.Typeflag != tar.TypeDir || t.isOpaque(e) {
			break
		}
	}
	if found.entry == nil {
		return node{}, unix.ENOENT
	}
	return found, nil
}

// A step takes a walk from a folder to one of its children. It is told whether
// the name came from the target of a link.
type step func(folder node, name string, linked bool) (node, error)

// resolve walks to name, following every link. A nil step only looks.
func (v View) resolve(name string, next step) (node, error) {
	if len(v.trees) == 0 {
		return node{}, unix.ENOENT
	}
	if next == nil {
		next = func(folder node, name string, _ bool) (node, error) { return folder.child(name) }
	}
	walked := []node{{entry: &entry{Header: tar.Header{Typeflag: tar.TypeDir}}, path: ".", trees: v.trees}}
	ahead := strings.Split(name, "/")
	own := len(ahead) // how many at the end of ahead are from name itself
	for links := 0; len(ahead) > 0; {
		part, linked := ahead[0], len(ahead) > own
		ahead = ahead[1:]
		own = min(own, len(ahead))
		switch {
		case part == "" || part == ".":
			continue
		case part == ".." && len(walked) == 1:
			return node{}, errLinkOutside
		case part == "..":
			walked = walked[:len(walked)-1]
			continue
		}
		found, err := next(walked[len(walked)-1], part, linked)
		if err != nil {
			return node{}, err
		}
		if found.Typeflag != tar.TypeSymlink {
			walked = append(walked, found)
			continue
		}
		if links++; links > maxLinks {
			return node{}, unix.ELOOP
		}
		if path.IsAbs(found.Linkname) {
			walked = walked[:1]
		}
		ahead = append(strings.Split(found.Linkname, "/"), ahead...)
	}
	return walked[len(walked)-1], nil
}

// find is like resolve, but does not follow a link at the end of name.
func (v View) find(name string) (node, error) {
	folder, err := v.resolve(path.Dir(name), nil)
	if err != nil {
		return node{}, err
	}
	return folder.child(path.Base(name))
}

// localName turns a name from an archive into a clean one below the root.
func localName(name string) (string, error) {
	name = path.Clean(strings.TrimLeft(name, "/"))
	if name == ".." || strings.HasPrefix(name, "../") {
		return "", errOutside
	}
	return name, nil
}
