package build

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/moby/buildkit/frontend/dockerfile/instructions"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/store"
)

// copying is a COPY or an ADD, with its variables expanded.
type copying struct {
	instructions.SourcesAndDest
	from         *origin // nil for the context
	chown, chmod string
	unpack       bool
}

func (j *job) copy(ctx context.Context, s *stage, c copying) (*change, error) {
	files := j.context
	if c.from != nil {
		stack, err := j.open(ctx, *c.from)
		if err != nil {
			return nil, err
		}
		files = j.workshop.View(stack)
	}
	sources, err := c.sources(ctx, files)
	if err != nil || len(sources) == 0 { // as in Docker, a pattern may match nothing
		return nil, err
	}
	to, err := newDestination(j.workshop.View(s.Stack), s.resolve(c.DestPath), c.chown, c.chmod)
	if err != nil {
		return nil, err
	}
	intoFolder := strings.HasSuffix(c.DestPath, "/") || path.Base(c.DestPath) == "." || to.isFolder(to.path) || sources[0].spreads
	if len(sources) > 1 && !intoFolder {
		return nil, api.Errorf(api.Invalid, "several files need a folder to go to").WithHint("end the destination with /")
	}
	content, err := fingerprint(ctx, sources)
	return &change{store.ID("COPY", content, to.path, strconv.FormatBool(intoFolder), c.chown, c.chmod), func(draft *store.Draft) error {
		for _, source := range sources {
			top := to.path
			if intoFolder && !source.spreads {
				top = path.Join(top, source.name)
			}
			if err := to.receive(ctx, draft, source, top); err != nil {
				return err
			}
		}
		return nil
	}}, err
}

// fingerprint leaves times out, so that a fresh checkout finds the cache.
func fingerprint(ctx context.Context, sources []source) (string, error) {
	sum, buffer := sha256.New(), make([]byte, 128<<10)
	for _, s := range sources {
		fmt.Fprintf(sum, "%q %t\n", s.name, s.spreads)
		err := s.walk(func(h *tar.Header, content io.Reader) error {
			fmt.Fprintf(sum, "%q %c %o %d:%d %d %q %q\n", h.Name, h.Typeflag, h.Mode, h.Uid, h.Gid, h.Size, h.Linkname, h.PAXRecords)
			_, err := io.CopyBuffer(sum, io.LimitReader(content, h.Size), buffer)
			return cmp.Or(err, ctx.Err())
		})
		if err != nil {
			return "", err
		}
	}
	return string(sum.Sum(nil)), nil
}

// makeWorkdir gives a missing working directory to the stage's user, as BuildKit does.
func (j *job) makeWorkdir(s *stage) (*change, error) {
	image, dir := j.workshop.View(s.Stack), s.Config.WorkingDir
	if (destination{image: image}).isFolder(dir) || dir == "/" {
		return nil, nil
	}
	to, err := newDestination(image, dir, s.Config.User, "")
	return &change{store.ID("WORKDIR", dir, s.Config.User), func(draft *store.Draft) error { return to.makeFolders(draft, dir) }}, err
}

// A destination is a place in an image, and what becomes of files that go there.
type destination struct {
	image store.View
	path  string
	owner *account.User // nil leaves owners as they are
	mode  *int64        // and this, modes
}

func newDestination(image store.View, name, chown, chmod string) (destination, error) {
	to := destination{image: image, path: name}
	if len(name) > api.MaxPath {
		return to, api.Errorf(api.TooLarge, "a path has at most %d bytes", api.MaxPath)
	}
	if chown != "" {
		owner, err := account.Lookup(image, chown)
		if err != nil {
			return to, err
		}
		if _, err := strconv.Atoi(chown); err == nil { // a lone number is the group's too
			owner.GID = owner.UID
		}
		to.owner = &owner
	}
	if chmod != "" {
		mode, err := parseMode(chmod)
		if err != nil {
			return to, err
		}
		to.mode = &mode
	}
	return to, nil
}

// isFolder follows links.
func (to destination) isFolder(name string) bool {
	info, err := fs.Stat(to.image, name)
	return err == nil && info.IsDir()
}

// receive puts a source at top.
func (to destination) receive(ctx context.Context, draft *store.Draft, s source, top string) error {
	folder := top
	if !s.spreads {
		folder = path.Dir(top)
	}
	if err := to.makeFolders(draft, folder); err != nil {
		return err
	}
	return s.walk(func(header *tar.Header, content io.Reader) error {
		// An archive's names are anything at all.
		header.Name = path.Join("/", header.Name)
		name := path.Join(top, header.Name)
		switch old, err := to.image.Describe(name); {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == "/":
			return nil
		case err != nil:
		case header.Typeflag == tar.TypeDir && to.isFolder(name) && (name == top || old.Typeflag == tar.TypeSymlink):
			return nil // it only takes the content
		case header.Typeflag != tar.TypeDir && old.Typeflag == tar.TypeDir:
			return api.Errorf(api.Invalid, "%.200s is a folder, and a file cannot take its place", name)
		}
		if to.owner != nil {
			header.Uid, header.Gid = to.owner.UID, to.owner.GID
		}
		if to.mode != nil {
			header.Mode = *to.mode
		}
		return draft.AddBeneath(top, header, content)
	})
}

// makeFolders gives the owner those on the way that the image lacks.
func (to destination) makeFolders(draft *store.Draft, name string) error {
	if name == "/" || to.isFolder(name) {
		return nil
	}
	if _, err := to.image.Describe(name); err == nil {
		return api.Errorf(api.Invalid, "%.200s is in the image, and is not a folder", name)
	}
	if err := to.makeFolders(draft, path.Dir(name)); err != nil {
		return err
	}
	owner := cmp.Or(to.owner, &account.User{})
	return draft.Add(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755, Uid: owner.UID, Gid: owner.GID, ModTime: time.Now()}, nil)
}
