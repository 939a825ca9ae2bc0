package build

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/store"
)

// A source is one thing that a COPY or an ADD takes.
type source struct {
	name string
	// spreads is set for a folder or an archive, whose content lands in the destination.
	spreads bool
	// walk names entries relative to the source, which is itself ".".
	walk func(store.Visit) error
}

// sources returns what a COPY takes from files, and its heredocs.
func (c copying) sources(ctx context.Context, files store.View) (sources []source, err error) {
	g := globber{files: files}
	for _, pattern := range c.SourcePaths {
		names, err := g.glob(ctx, pattern)
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			s, err := c.sourceAt(ctx, files, name)
			if isMissing(err) {
				return nil, c.missing(name)
			} else if err != nil {
				return nil, fmt.Errorf("%s: %w", name, err)
			}
			sources = append(sources, s)
		}
	}
	for _, heredoc := range c.SourceContents {
		sources = append(sources, source{name: path.Base(heredoc.Path), walk: func(visit store.Visit) error {
			header := &tar.Header{Typeflag: tar.TypeReg, Name: ".", Mode: 0o644, Size: int64(len(heredoc.Data)), ModTime: time.Now()}
			return visit(header, strings.NewReader(heredoc.Data))
		}})
	}
	return sources, nil
}

func (c copying) sourceAt(ctx context.Context, files store.View, name string) (source, error) {
	info, err := fs.Stat(files, name)
	if err != nil {
		return source{}, err
	}
	s := source{name: path.Base(name), spreads: info.IsDir(), walk: func(visit store.Visit) error { return files.Walk(name, visit) }}
	if !c.unpack || s.spreads {
		return s, nil
	}
	if s.spreads, err = isArchive(ctx, files, name); s.spreads {
		s.walk = func(visit store.Visit) error {
			return files.Walk(name, func(_ *tar.Header, archive io.Reader) error { return readArchive(ctx, archive, visit) })
		}
	}
	return s, err
}

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

func (c copying) missing(name string) error {
	if c.from != nil {
		return api.Errorf(api.NotFound, "there is no /%.200s to copy", name)
	}
	return api.Errorf(api.NotFound, "the context has no %.200s", name).WithHint("a source starts at the context's folder, and .dockerignore may leave it out")
}

// maxGlobbed bounds the names that one step's patterns are tried on. With links
// that lead back up, each "*/" would otherwise multiply them.
const maxGlobbed = 200_000

// A globber matches the patterns of one step.
type globber struct {
	files store.View
	tried int
}

// glob returns the names that a pattern matches, none of them above the root. A
// plain name is returned whether or not it is there.
func (g *globber) glob(ctx context.Context, pattern string) ([]string, error) {
	pattern = path.Join(".", path.Join("/", pattern))
	if !strings.ContainsAny(pattern, `*?[`) {
		return []string{pattern}, nil
	}
	folders, err := g.glob(ctx, path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var matches []string
	for _, folder := range folders {
		names, err := g.files.List(folder)
		switch g.tried += len(names); {
		case err != nil && !isMissing(err):
			return nil, err
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case g.tried > maxGlobbed:
			return nil, api.Errorf(api.TooLarge, "its patterns look at more than %d names", maxGlobbed).WithHint("copy a folder whole")
		}
		for _, name := range names {
			if match, err := path.Match(path.Base(pattern), name); err != nil {
				return nil, api.Errorf(api.Invalid, "%.200s is not a pattern", pattern)
			} else if match {
				matches = append(matches, path.Join(folder, name))
			}
		}
	}
	return matches, nil
}
