package store

import (
	"archive/tar"
	"context"
	"io"
	"maps"
	"path"
	"strings"

	"github.com/fumehood/fumehood/api"
)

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
