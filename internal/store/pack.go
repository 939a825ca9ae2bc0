package store

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// PackedSum returns the SHA-256 of what [Store.Pack] writes.
func (s *Store) PackedSum(ctx context.Context, id string) ([]byte, error) {
	if layer, _ := s.Layer(id); layer.packedSum != nil {
		return layer.packedSum, nil
	}
	sum := sha256.New()
	if err := s.Pack(ctx, id, sum); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if layer, here := s.layers[id]; here {
		layer.packedSum = sum.Sum(nil)
		s.layers[id] = layer
	}
	return sum.Sum(nil), nil
}

// Pack writes a layer as an uncompressed OCI layer, which [Draft.Unpack] turns
// back into the same. The bytes depend only on the layer's files.
func (s *Store) Pack(ctx context.Context, id string, to io.Writer) error {
	from, archive, links := s.tree(id), tar.NewWriter(to), hardLinks{}
	mark := func(dir, name string) error {
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: path.Join(dir, name)})
	}
	err := from.walk(".", func(name string, e *entry) error {
		switch base := path.Base(name); {
		case ctx.Err() != nil:
			return ctx.Err()
		case strings.HasPrefix(base, whiteoutPrefix):
			return entryError(name, api.Errorf(api.Unsupported, "in an OCI layer, a name that starts with %s stands for a removal", whiteoutPrefix))
		case e.Typeflag == typeWhiteout:
			return mark(path.Dir(name), whiteoutPrefix+base)
		}
		opaque, header := from.isOpaque(e), links.header(name, e)
		maps.DeleteFunc(header.PAXRecords, func(record, _ string) bool { return !isSafeXattr(strings.TrimPrefix(record, xattrRecord)) })
		if header.Format = tar.FormatPAX; e.Typeflag == tar.TypeDir {
			header.Name += "/"
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if opaque {
			return mark(name, opaqueMarker)
		}
		return from.withContent(name, e, func(content io.Reader) error {
			_, err := io.CopyN(archive, content, header.Size)
			return err
		})
	})
	if err != nil {
		return err
	}
	return archive.Close()
}
