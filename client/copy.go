package client

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"path"
	"path/filepath"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/archive"
)

// CopyOptions adjust a copy. Every copy places its source as cp -r does: inside
// the destination if that is a folder, and otherwise under that name. A source
// that ends in "/." stands for the folder's contents.
type CopyOptions struct {
	// FollowLink copies what the source points to, if it is a link itself.
	FollowLink bool
	// OutsideLinks lets CopyOut make links that point out of the copied tree.
	// They lead to this machine's files, wherever the sandbox chose.
	OutsideLinks bool
}

// CopyIn copies a local file or tree into the sandbox.
func (f Files) CopyIn(ctx context.Context, local, destination string, options CopyOptions) error {
	top := archive.TopName(filepath.ToSlash(local))
	if options.FollowLink {
		var err error
		if local, err = filepath.EvalSymlinks(local); err != nil {
			return localError(err)
		}
	}
	reader, writer := io.Pipe()
	defer reader.Close()
	go func() { writer.CloseWithError(localError(archive.Pack(writer, local, top))) }()
	return f.unpack(ctx, destination, top, reader)
}

// CopyOut copies a file or a tree of the sandbox to this machine. It writes
// nothing but that copy, whatever the sandbox sends.
func (f Files) CopyOut(ctx context.Context, source, local string, options CopyOptions) error {
	packed, err := f.Pack(ctx, source, options)
	if err != nil {
		return err
	}
	defer packed.Close()
	err = archive.Unpack(packed, local, archive.Options{Top: archive.TopName(source), OutsideLinks: options.OutsideLinks})
	if errors.Is(err, archive.ErrOutsideLink) {
		return api.AsError(err).WithHint("add --outside-links to copy such links as they are, or -L if the source itself is the link")
	}
	return localError(err)
}

// CopyTo copies a file or a tree to another sandbox, or within this one.
func (f Files) CopyTo(ctx context.Context, source string, to Files, destination string, options CopyOptions) error {
	if err := f.refuseCopyIntoItself(ctx, source, to, destination); err != nil {
		return err
	}
	packed, err := f.Pack(ctx, source, options)
	if err != nil {
		return err
	}
	defer packed.Close()
	return to.unpack(ctx, destination, archive.TopName(source), packed)
}

// refuseCopyIntoItself stops a copy that would go on to copy its own output.
func (f Files) refuseCopyIntoItself(ctx context.Context, source string, to Files, destination string) error {
	here, err := f.box.Info(ctx)
	if err != nil {
		return err
	}
	there, err := to.box.Info(ctx)
	if err != nil || here.ID != there.ID {
		return err
	}
	asFolder := func(name string) string {
		if !path.IsAbs(name) {
			name = path.Join(here.Workdir, name)
		}
		return strings.TrimSuffix(path.Clean(name), "/") + "/"
	}
	if strings.HasPrefix(asFolder(destination), asFolder(source)) {
		return api.Errorf(api.Invalid, "cannot copy %q into itself, at %q", source, destination)
	}
	return nil
}

// Pack streams a file or a tree as a tar archive, whose one top-level name is
// the last element of source. Reading ends in [io.EOF] only if it is whole.
func (f Files) Pack(ctx context.Context, source string, options CopyOptions) (io.ReadCloser, error) {
	return f.box.client.download(ctx, f.request(http.MethodGet, "/archive", source).with("follow", options.FollowLink))
}

// Unpack extracts an uncompressed tar archive into a folder.
func (f Files) Unpack(ctx context.Context, folder string, tar io.Reader) error {
	return f.unpack(ctx, folder, archive.Contents, tar)
}

func (f Files) unpack(ctx context.Context, destination, top string, tar io.Reader) error {
	r := f.request(http.MethodPut, "/archive", destination)
	r.query.Set("name", top)
	r.raw = tar
	return f.box.client.do(ctx, r)
}

// localError gives a failure on this machine's files its code.
func localError(err error) error {
	failure, ok := errors.AsType[*fs.PathError](err)
	if !ok {
		return err
	}
	code := api.Invalid
	switch {
	case errors.Is(err, fs.ErrNotExist):
		code = api.NotFound
	case errors.Is(err, fs.ErrPermission):
		code = api.Forbidden
	}
	return api.Errorf(code, "cannot copy %q on this machine: %v", failure.Path, failure.Err)
}
