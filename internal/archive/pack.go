package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/fumehood/fumehood/api"
)

const (
	bufferSize = 64 << 10
	maxUnsized = 16 * api.MiB // of a file that claims to be empty, as those in /proc do
)

// Pack writes source, a file or a tree, as an archive with the one top-level
// name top. Links are not followed, unless a separator ends source.
func Pack(to io.Writer, source, top string) error {
	return pack(to, source, top, func(string) (Choice, error) { return Take, nil })
}

// Choice is what becomes of an entry.
type Choice int

// The choices.
const (
	Leave      Choice = iota // with all that is in it
	LookInside               // leave it, and choose among what is in it
	Take                     // and choose among what is in it
)

// PackSome writes what is in a folder. It asks choose about each name, which is
// relative and slash-separated.
func PackSome(to io.Writer, folder string, choose func(name string) (Choice, error)) error {
	return pack(to, folder, Contents, func(archived string) (Choice, error) { return choose(path.Clean(archived)) })
}

func pack(to io.Writer, source, top string, choose func(archived string) (Choice, error)) error {
	if top == Contents {
		source += string(filepath.Separator)
	}
	info, err := os.Lstat(source)
	if err != nil {
		return at(source, err)
	}
	if !packable(info) {
		return api.Errorf(api.Invalid, "%q is a device, a pipe or a socket, which cannot be copied", source)
	}
	buffered := bufio.NewWriterSize(to, bufferSize)
	p := packer{tar: tar.NewWriter(buffered), choose: choose, firstName: map[inode]string{}, buffer: make([]byte, bufferSize)}
	if err := p.add(entry{in: anywhere{}, name: source, path: source, archived: top}, info); err != nil {
		return err
	}
	if err := p.tar.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// folder is where a name is looked up. Beneath the top it is an [os.Root], so
// a sandbox that shares the tree cannot swap in a link to a file outside it.
type folder interface {
	Readlink(name string) (string, error)
	OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error)
	OpenRoot(name string) (*os.Root, error)
}

type anywhere struct{}

func (anywhere) Readlink(name string) (string, error)   { return os.Readlink(name) }
func (anywhere) OpenRoot(name string) (*os.Root, error) { return os.OpenRoot(name) }
func (anywhere) OpenFile(name string, flag int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, mode)
}

type entry struct {
	in       folder
	name     string // within in
	path     string // for messages
	archived string
	unlisted bool // a folder that gets no header
}

type inode struct{ device, number uint64 }

type packer struct {
	tar       *tar.Writer
	choose    func(archived string) (Choice, error)
	firstName map[inode]string
	buffer    []byte
}

func packable(info fs.FileInfo) bool {
	return info.Mode().Type()&^(fs.ModeDir|fs.ModeSymlink) == 0
}

func (p *packer) add(e entry, info fs.FileInfo) error {
	if len(e.archived) > api.MaxPath {
		return api.Errorf(api.TooLarge, "the path %.200q... is longer than %d bytes", e.path, api.MaxPath)
	}
	header := &tar.Header{Name: e.archived, Mode: modeOf(info), ModTime: info.ModTime(), Format: tar.FormatPAX}
	switch {
	case info.IsDir():
		return p.addFolder(e, header)
	case info.Mode().IsRegular():
		return p.addFile(e, header)
	}
	target, err := e.in.Readlink(e.name)
	if err != nil {
		return at(e.path, err)
	}
	header.Typeflag, header.Linkname = tar.TypeSymlink, filepath.ToSlash(target)
	return p.tar.WriteHeader(header)
}

func (p *packer) addFolder(e entry, header *tar.Header) error {
	root, err := e.in.OpenRoot(e.name)
	if err != nil {
		return at(e.path, err)
	}
	defer root.Close()
	names, err := sortedNames(root)
	if err != nil {
		return at(e.path, err)
	}
	if header.Typeflag, header.Name = tar.TypeDir, e.archived+"/"; !e.unlisted {
		if err := p.tar.WriteHeader(header); err != nil {
			return err
		}
	}
	for _, name := range names {
		child := entry{in: root, name: name, path: filepath.Join(e.path, name), archived: header.Name + name}
		choice, err := p.choose(child.archived)
		if err != nil {
			return err
		} else if choice == Leave {
			continue
		}
		child.unlisted = choice == LookInside
		info, err := root.Lstat(name)
		if err != nil {
			err = at(child.path, err)
		} else if packable(info) && (info.IsDir() || choice == Take) {
			err = p.add(child, info)
		}
		// A tree in use loses files while it is packed.
		if gone, ok := errors.AsType[*fs.PathError](err); ok && gone.Path == child.path && errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func sortedNames(root *os.Root) ([]string, error) {
	listing, err := root.Open(".")
	if err != nil {
		return nil, err
	}
	defer listing.Close()
	names, err := listing.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (p *packer) addFile(e entry, header *tar.Header) error {
	// It may have become a pipe since it was listed.
	file, err := e.in.OpenFile(e.name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return at(e.path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return at(e.path, err)
	}
	if id, shared := inodeOf(info); shared {
		if first, seen := p.firstName[id]; seen {
			header.Typeflag, header.Linkname = tar.TypeLink, first
			return p.tar.WriteHeader(header)
		}
		p.firstName[id] = e.archived
	}
	header.Typeflag, header.Size = tar.TypeReg, info.Size()
	if header.Size == 0 {
		return p.addUnsized(e, header, file)
	}
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	copied, err := io.CopyBuffer(p.tar, io.LimitReader(file, header.Size), p.buffer)
	if err == nil && copied < header.Size {
		return api.Errorf(api.Conflict, "%q shrank while it was copied", e.path)
	}
	return err
}

// addUnsized reads a file to learn the size that its header must give.
func (p *packer) addUnsized(e entry, header *tar.Header, file *os.File) error {
	content, err := io.ReadAll(io.LimitReader(file, int64(maxUnsized)+1))
	if err != nil {
		return at(e.path, err)
	}
	if header.Size = int64(len(content)); header.Size > int64(maxUnsized) {
		return api.Errorf(api.TooLarge, "%q has no size, and did not end within %s", e.path, maxUnsized)
	}
	if err := p.tar.WriteHeader(header); err != nil {
		return err
	}
	_, err = p.tar.Write(content)
	return err
}
