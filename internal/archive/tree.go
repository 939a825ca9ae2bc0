package archive

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
)

// maxFolderNames bounds what a tree remembers of the folders that it made.
const maxFolderNames = 32 * api.MiB

// tree writes vetted entries beneath one root, and never through a link.
type tree struct {
	root   *os.Root
	path   string // of root
	single string // if set, the archive is one file, which takes this name
	isNew  bool

	// The folder of the last entry, which is usually that of the next too.
	current     *os.Root
	currentName string

	// A new folder gets its mode and time last, since filling it needs the
	// one and changes the other. A folder that was there keeps its own.
	made      map[string]attributes
	madeNames api.Size

	buffer []byte
}

type attributes struct {
	mode     fs.FileMode
	modified time.Time // zero leaves it alone
}

func attributesOf(header *tar.Header) attributes {
	return attributes{header.FileInfo().Mode() &^ fs.ModeType, header.ModTime}
}

func (a attributes) apply(root *os.Root, name string) error {
	if err := root.Chtimes(name, time.Time{}, a.modified); err != nil {
		return err
	}
	err := root.Chmod(name, a.mode)
	// A sandbox that has a writable mount may not set these bits.
	if plain := a.mode &^ (fs.ModeSetuid | fs.ModeSetgid); plain != a.mode && errors.Is(err, fs.ErrPermission) {
		return root.Chmod(name, plain)
	}
	return err
}

func newTree(folder string) (*tree, error) {
	root, err := os.OpenRoot(folder)
	if err != nil {
		return nil, at(folder, err)
	}
	return &tree{root: root, path: folder, made: map[string]attributes{}, buffer: make([]byte, bufferSize)}, nil
}

// openFolder opens a tree at folder, which it makes if need be.
func openFolder(folder string) (*tree, error) {
	if info, err := os.Stat(folder); err == nil {
		if !info.IsDir() {
			return nil, notFolder(folder)
		}
		return newTree(folder)
	}
	if err := os.Mkdir(folder, 0o700); err != nil {
		return nil, at(folder, err)
	}
	t, err := newTree(folder)
	if err != nil {
		return nil, errors.Join(err, os.Remove(folder))
	}
	t.isNew, t.made["."] = true, attributes{mode: 0o755}
	return t, nil
}

// openSingle opens a tree that consists of one file or link.
func openSingle(file string) (*tree, error) {
	t, err := newTree(filepath.Dir(file))
	if err == nil {
		t.single = filepath.Base(file)
	}
	return t, err
}

func (t *tree) add(header *tar.Header, content io.Reader) error {
	name := header.Name
	if t.single != "" {
		if name != "." || header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeLink {
			return api.Errorf(api.Invalid, "the archive of one file also holds %q", name)
		}
		name = t.single
	}
	var err error
	if header.Typeflag == tar.TypeDir {
		_, err = t.enter(name)
		if _, isNew := t.made[name]; isNew {
			t.made[name] = attributesOf(header)
		}
	} else {
		err = t.replace(name, header, content)
	}
	return at(filepath.Join(t.path, name), err)
}

// enter returns the folder name, making whatever part of it is missing.
func (t *tree) enter(name string) (*os.Root, error) {
	if name == "." {
		return t.root, nil
	}
	if name != t.currentName && !strings.HasPrefix(name, t.currentName+"/") {
		t.leave()
	}
	for t.currentName != name {
		parent, rest := t.root, name
		if t.current != nil {
			parent, rest = t.current, name[len(t.currentName)+1:]
		}
		element, _, _ := strings.Cut(rest, "/")
		reached := path.Join(t.currentName, element)
		child, err := t.descend(parent, element, reached)
		if err != nil {
			return nil, err
		}
		t.leave()
		t.current, t.currentName = child, reached
	}
	return t.current, nil
}

func (t *tree) descend(parent *os.Root, element, name string) (*os.Root, error) {
	info, err := parent.Lstat(element)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		const perEntry = 64
		if t.madeNames += api.Size(len(name) + perEntry); t.madeNames > maxFolderNames {
			return nil, api.Errorf(api.TooLarge, "the names of the archive's folders are past the limit of %s", maxFolderNames)
		}
		t.made[name] = attributes{mode: 0o755}
		err = parent.Mkdir(element, 0o755)
	case err != nil:
	case info.Mode().Type() == fs.ModeSymlink:
		err = api.Errorf(api.Invalid, "the archive would be written through the link %q", filepath.Join(t.path, name))
	case !info.IsDir():
		err = notFolder(name)
	}
	if err != nil {
		return nil, err
	}
	return parent.OpenRoot(element)
}

func (t *tree) leave() {
	if t.current != nil {
		_ = t.current.Close()
	}
	t.current, t.currentName = nil, ""
}

// replace builds a file or a link under a scratch name, then renames it.
func (t *tree) replace(name string, header *tar.Header, content io.Reader) error {
	parent, err := t.enter(path.Dir(name))
	if err != nil {
		return err
	}
	if old, err := parent.Lstat(path.Base(name)); err == nil && old.IsDir() {
		return &fs.PathError{Op: "copy", Path: name, Err: syscall.EISDIR}
	}
	scratch := ScratchName()
	switch header.Typeflag {
	case tar.TypeSymlink:
		err = parent.Symlink(filepath.FromSlash(header.Linkname), scratch)
	case tar.TypeLink:
		err = t.link(header, path.Join(path.Dir(name), scratch))
	default:
		err = t.write(parent, scratch, header, content)
	}
	if err == nil {
		err = parent.Rename(scratch, path.Base(name))
	}
	// Renaming a hard link onto another of the same file leaves both.
	if err != nil || header.Typeflag == tar.TypeLink {
		_ = parent.Remove(scratch)
	}
	return err
}

func (t *tree) link(header *tar.Header, name string) error {
	// A symbolic link that was vetted at one depth would lead elsewhere at another.
	if info, err := t.root.Lstat(header.Linkname); err != nil || !info.Mode().IsRegular() {
		return api.Errorf(api.Invalid, "the archive's entry %q is a hard link to %q, which is no file in it", header.Name, header.Linkname)
	}
	return t.root.Link(header.Linkname, name)
}

func (t *tree) write(parent *os.Root, name string, header *tar.Header, content io.Reader) error {
	file, err := parent.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	// The wrapper hides ReadFrom, which would allocate a buffer for each file.
	if _, err := io.CopyBuffer(struct{ io.Writer }{file}, content, t.buffer); err != nil {
		_ = file.Close()
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return attributesOf(header).apply(parent, name)
}

// finish gives the new folders their attributes, the deepest first.
func (t *tree) finish() error {
	names := make([]string, 0, len(t.made))
	for name := range t.made {
		if name != "." {
			names = append(names, name)
		}
	}
	slices.SortFunc(names, func(a, b string) int { return len(b) - len(a) })
	if t.isNew {
		names = append(names, ".")
	}
	for _, name := range names {
		if err := t.made[name].apply(t.root, name); err != nil {
			return at(filepath.Join(t.path, name), err)
		}
	}
	return nil
}

func (t *tree) close(failed bool) {
	t.leave()
	_ = t.root.Close()
	if failed && t.isNew {
		_ = os.RemoveAll(t.path)
	}
}
