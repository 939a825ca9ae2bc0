package archive

import (
	"archive/tar"
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/fumehood/fumehood/api"
)

// Options say what an archive may hold. The zero value suits one from a guest.
type Options struct {
	// Top is the archive's one top-level name. If it is empty or [Contents],
	// there may be any number, and they land in the destination.
	Top string
	// OutsideLinks accepts symbolic links that point out of the copied tree.
	// Nothing is written through a link either way.
	OutsideLinks bool
	// Trusted keeps setuid and setgid bits, and accepts sparse files, which
	// can fill a disk from a few bytes.
	Trusted bool
}

// ErrOutsideLink marks the refusal that [Options.OutsideLinks] lifts.
var ErrOutsideLink = errors.New("a link points outside the copied tree")

// Unpack places an archive as cp -r would: inside destination if that is a
// folder, and otherwise under that name. Each file appears whole or not at
// all. A failure removes a tree that is new, and leaves one that was merged
// into as far as it got.
func Unpack(from io.Reader, destination string, options Options) (err error) {
	buffered := bufio.NewReaderSize(from, bufferSize)
	entries := reader{tar: tar.NewReader(buffered), Options: options}
	if entries.Top == "" {
		entries.Top = Contents
	}
	header, err := entries.next()
	if err != nil {
		return err
	}
	out, err := entries.openTree(header, destination)
	if err != nil {
		return err
	}
	defer func() { out.close(err != nil) }()

	for header != nil {
		if err := out.add(header, &entries); err != nil {
			return err
		}
		if header, err = entries.next(); err != nil {
			return err
		}
	}
	// Only the end of the stream shows that it was not cut.
	if _, err := io.CopyN(io.Discard, buffered, int64(api.MiB)); !errors.Is(err, io.EOF) {
		return damaged(err)
	}
	return out.finish()
}

// openTree decides where the archive goes, given its first entry.
func (r *reader) openTree(first *tar.Header, destination string) (*tree, error) {
	if r.Top == Contents {
		return openFolder(destination)
	}
	if first == nil {
		return nil, api.Errorf(api.Invalid, "the archive is empty, and should hold %q", r.Top)
	}
	isTree := first.Name != "." || first.Typeflag == tar.TypeDir
	existing, err := os.Stat(destination)
	switch {
	case err == nil && existing.IsDir():
		destination = filepath.Join(destination, r.Top)
		if info, err := os.Lstat(destination); isTree && err == nil && !info.IsDir() {
			return nil, notFolder(destination)
		}
	case err == nil && !isTree && !existing.Mode().IsRegular():
		return nil, api.Errorf(api.Invalid, "%q is a device, a pipe or a socket, which cannot be replaced", destination)
	case err == nil && first.Typeflag == tar.TypeReg:
		if destination, err = filepath.EvalSymlinks(destination); err != nil {
			return nil, err
		}
	case err != nil && !isTree && strings.HasSuffix(filepath.ToSlash(destination), "/"):
		return nil, at(destination, err)
	}
	if isTree {
		return openFolder(destination)
	}
	return openSingle(destination)
}

func notFolder(name string) error {
	return &fs.PathError{Op: "copy", Path: name, Err: syscall.ENOTDIR}
}

// reader yields the entries that are safe to unpack, with clean names that
// are relative to the top.
type reader struct {
	Options
	tar *tar.Reader
}

// Read reads the content of the current entry.
func (r *reader) Read(buffer []byte) (int, error) {
	n, err := r.tar.Read(buffer)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(err)
	}
	return n, err
}

// next returns nil at the end of the archive.
func (r *reader) next() (*tar.Header, error) {
	for {
		header, err := r.tar.Next()
		if err == io.EOF {
			return nil, nil
		}
		if err != nil {
			return nil, damaged(err)
		}
		switch header.Typeflag {
		case tar.TypeDir, tar.TypeReg, tar.TypeGNUSparse, tar.TypeSymlink, tar.TypeLink:
			return header, r.vet(header)
		}
	}
}

func (r *reader) vet(header *tar.Header) (err error) {
	archived := header.Name
	if len(archived) > api.MaxPath+len("/") || len(header.Linkname) > api.MaxPath {
		return api.Errorf(api.TooLarge, "the archive's entry %.200q has a path longer than %d bytes", archived, api.MaxPath)
	}
	if header.Name, err = r.relative(archived); err != nil {
		return api.Errorf(api.Invalid, "the archive's entry %q %v", archived, err)
	}
	if !r.Trusted {
		header.Mode &^= 0o6000
		if isSparse(header) {
			return api.Errorf(api.Invalid, "the archive's entry %q is a sparse file", archived)
		}
	}
	switch target := header.Linkname; header.Typeflag {
	case tar.TypeLink:
		if header.Linkname, err = r.relative(target); err != nil {
			return api.Errorf(api.Invalid, "the archive's entry %q is a hard link to %q, which %v", archived, target, err)
		}
	case tar.TypeSymlink:
		if !r.OutsideLinks && !staysInside(header.Name, target) {
			return fmt.Errorf("%w: %w", ErrOutsideLink, api.Errorf(api.Invalid, "%q leads to %q", archived, target))
		}
	}
	return nil
}

func (r *reader) relative(archived string) (string, error) {
	name := path.Clean(filepath.ToSlash(archived))
	switch {
	case !filepath.IsLocal(name):
		return "", errors.New("lies outside its root")
	case r.Top == Contents:
		return name, nil
	case name == r.Top:
		return ".", nil
	case strings.HasPrefix(name, r.Top+"/"):
		return name[len(r.Top)+1:], nil
	}
	return "", fmt.Errorf("lies outside %q", r.Top)
}

// staysInside reports whether the link at name leads to a place in the tree.
// It may climb only before it descends: after a name that could itself be a
// link, there is no telling where ".." leads.
func staysInside(name, target string) bool {
	target = filepath.ToSlash(target)
	if name == "." || path.IsAbs(target) || filepath.VolumeName(target) != "" {
		return false
	}
	mayClimb := strings.Count(name, "/")
	for element := range strings.SplitSeq(target, "/") {
		switch element {
		case "", ".":
		case "..":
			if mayClimb--; mayClimb < 0 {
				return false
			}
		default:
			mayClimb = 0
		}
	}
	return true
}

func isSparse(header *tar.Header) bool {
	for key := range header.PAXRecords {
		if strings.HasPrefix(key, "GNU.sparse.") {
			return true
		}
	}
	return header.Typeflag == tar.TypeGNUSparse
}

// damaged explains why an archive could not be read, unless its sender did.
func damaged(err error) error {
	if _, explained := errors.AsType[*api.Error](err); explained {
		return err
	}
	switch {
	case err == nil:
		return api.Errorf(api.Invalid, "the archive goes on past its end")
	case errors.Is(err, tar.ErrHeader), errors.Is(err, tar.ErrFieldTooLong), errors.Is(err, io.ErrUnexpectedEOF):
		return api.Errorf(api.Invalid, "the archive is corrupt or cut short: %v", err).WithHint("send a whole, uncompressed tar")
	}
	return err
}
