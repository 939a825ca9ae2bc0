package build

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"path"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/image"
	"github.com/fumehood/fumehood/internal/store"
)

// unpackContext gives every file to root, as COPY would.
func unpackContext(ctx context.Context, draft *store.Draft, files io.Reader) error {
	return readArchive(ctx, files, func(header *tar.Header, content io.Reader) error {
		if header.Uid, header.Gid = 0, 0; path.Clean(header.Name) == "." {
			return nil // a private folder must not make COPY . a private one
		}
		return draft.Add(header, content)
	})
}

// readArchive visits the entries of a tar archive, which may be compressed, but
// for those that no layer can have.
func readArchive(ctx context.Context, stream io.Reader, visit store.Visit) error {
	return image.Expand(ctx, stream, func(stream io.Reader) error {
		archive := tar.NewReader(stream)
		for {
			header, err := archive.Next()
			switch {
			case errors.Is(err, io.EOF):
				_, err := io.Copy(io.Discard, stream) // a compressed one ends with its checksum
				return err
			case err != nil:
			case header.Typeflag != tar.TypeChar && header.Typeflag != tar.TypeBlock && header.Typeflag != tar.TypeXGlobalHeader:
				err = visit(header, archive)
			}
			if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF) {
				return api.Errorf(api.Invalid, "it is not a whole tar archive: %v", err)
			} else if err != nil {
				return err
			}
		}
	})
}

// isArchive reports whether ADD should unpack a file. Like Docker, it goes by content.
func isArchive(ctx context.Context, files store.View, name string) (bool, error) {
	file, err := files.Open(name)
	if err != nil {
		return false, err
	}
	defer file.Close()
	err = image.Expand(ctx, file, func(stream io.Reader) error {
		_, err := tar.NewReader(stream).Next()
		return err
	})
	if errors.Is(err, api.Unsupported) { // it may be one, and to copy it as it is would mislead
		return false, err
	}
	return err == nil, nil
}
