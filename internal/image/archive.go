package image

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/fumehood/fumehood/api"
)

// An archive of images has few members, with short names. A root tarball may
// have more, but nothing is looked up in one.
const (
	maxMembers    = 1 << 16
	maxMemberName = 255
	maxMemberHops = 8
	tarEndMarker  = 1024 // bytes
)

// An archive is an upload, uncompressed on disk. It is the [shelf] of an OCI layout.
type archive struct {
	file    *os.File
	size    int64
	digest  v1.Hash
	members map[string]member
	isRoot  bool // it has the folders of a root file system
}

type member struct {
	offset, size int64
	link         string // the member that it stands for
}

// receive saves an upload, and fails as soon as it proves not to be a tar archive.
func (l *Library) receive(ctx context.Context, upload io.Reader) (*archive, error) {
	expanded, err := expand(ctx, upload, l.budget.Bytes)
	if err != nil {
		return nil, err
	}
	defer expanded.close()
	a, sum := &archive{members: map[string]member{}}, sha256.New()
	a.file, err = l.store.Spool(func(file io.Writer) error {
		return l.index(a, io.TeeReader(expanded, io.MultiWriter(file, sum)), &expanded.offset)
	})
	if err != nil {
		return nil, asCorrupt(err)
	}
	a.size, a.digest = expanded.offset, asDigest(sum.Sum(nil))
	return a, nil
}

// index reads a tar stream to its end, and notes where each member is.
func (l *Library) index(a *archive, stream io.Reader, offset *int64) error {
	reader, budget := tar.NewReader(stream), l.budget
	for {
		previousEnd := *offset
		header, err := reader.Next()
		switch {
		case previousEnd == 0 && (errors.Is(err, io.EOF) || errors.Is(err, tar.ErrHeader) || errors.Is(err, io.ErrUnexpectedEOF)):
			return api.Errorf(api.Invalid, "the file is empty, corrupt or not a tar archive").
				WithHint("import the output of docker save, an OCI archive or a tarball of a root file system")
		case errors.Is(err, io.EOF) && *offset-previousEnd < tarEndMarker:
			return api.Errorf(api.Invalid, "the archive is truncated: it has no end marker")
		case errors.Is(err, io.EOF):
			_, err := io.Copy(io.Discard, stream) // a compressed stream ends with its checksum
			return err
		case err != nil:
			return err
		}
		if err := budget.Spend(header.Size); err != nil {
			return err
		}
		a.note(header, *offset)
		if _, err := io.Copy(io.Discard, reader); err != nil {
			return err
		}
	}
}

func (a *archive) note(header *tar.Header, offset int64) {
	name := memberName(header.Name)
	switch top, _, _ := strings.Cut(name, "/"); top {
	case "bin", "etc", "lib", "usr":
		a.isRoot = true
	}
	if len(a.members) >= maxMembers || max(len(header.Name), len(header.Linkname)) > maxMemberName {
		return
	}
	name = strings.Clone(name) // or it would keep the whole header alive
	switch header.Typeflag {
	case tar.TypeReg:
		a.members[name] = member{offset: offset, size: header.Size}
	case tar.TypeSymlink: // how docker save writes a layer for the second time
		a.members[name] = member{link: memberName(path.Join(path.Dir(name), header.Linkname))}
	case tar.TypeLink:
		a.members[name] = member{link: strings.Clone(memberName(header.Linkname))}
	}
}

func memberName(name string) string { return path.Clean(strings.TrimLeft(name, "/")) }

func (a *archive) has(name string) bool {
	_, ok := a.members[name]
	return ok
}

// open returns a member. If the member is named after a digest, it has that digest.
func (a *archive) open(name string) (*io.SectionReader, error) {
	m, ok := a.members[memberName(name)]
	for hops := 0; ok && m.link != "" && hops < maxMemberHops; hops++ {
		m, ok = a.members[m.link]
	}
	if !ok || m.link != "" {
		return nil, api.Errorf(api.Invalid, "the archive is incomplete: it has no file %q", name)
	}
	hex := strings.TrimSuffix(strings.TrimPrefix(path.Base(name), "sha256:"), ".json")
	if want, err := v1.NewHash("sha256:" + hex); err == nil {
		got, _, err := v1.SHA256(io.NewSectionReader(a.file, m.offset, m.size))
		if err == nil {
			err = checkDigest(got, want)
		}
		if err != nil {
			return nil, fmt.Errorf("file %q: %w", name, err)
		}
	}
	return io.NewSectionReader(a.file, m.offset, m.size), nil
}

func (a *archive) read(name string) ([]byte, error) {
	content, err := a.open(name)
	if err != nil {
		return nil, err
	}
	return readDocument(content, name)
}

func (a *archive) blob(name string) blob {
	return blob{name: "layer " + name, open: func(context.Context) (io.ReadCloser, error) {
		content, err := a.open(name)
		return io.NopCloser(content), err
	}}
}

func blobPath(d v1.Descriptor) string { return path.Join("blobs", d.Digest.Algorithm, d.Digest.Hex) }

func (a *archive) manifest(_ context.Context, d v1.Descriptor) ([]byte, error) {
	return a.read(blobPath(d))
}

func (a *archive) config(_ context.Context, d v1.Descriptor) ([]byte, error) {
	return a.read(blobPath(d))
}

func (a *archive) layer(d v1.Descriptor) blob { return a.blob(blobPath(d)) }
