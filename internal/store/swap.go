package store

import (
	"context"
	"io"
)

// Swap exchanges root's ids with those of another user. A rootless sandbox
// maps its default user to the real one, who is 0 to the daemon; its layers
// must make the same exchange for files to show the right owners inside.
type Swap struct{ UID, GID int }

// Apply returns the owner on disk of a file that has the given owner inside.
func (s Swap) Apply(uid, gid int) (int, int) { return exchange(uid, s.UID), exchange(gid, s.GID) }

func exchange(id, other int) int {
	switch id {
	case 0:
		return other
	case other:
		return 0
	}
	return id
}

// CopySwapped builds layer id as a copy of source with its owners swapped.
func (s *Store) CopySwapped(ctx context.Context, id, source string, swap Swap) error {
	from := s.tree(source)
	links := hardLinks{}
	return s.Build(Recipe{ID: id}, func(d *Draft) error {
		return from.walk(".", func(name string, e *entry) error {
			if err := ctx.Err(); err != nil {
				return err
			}
			e.Uid, e.Gid = swap.Apply(e.Uid, e.Gid)
			err := from.withContent(name, e, func(content io.Reader) error { return d.Add(links.header(name, e), content) })
			if err == nil && from.isOpaque(e) {
				return d.markOpaque(name)
			}
			return err
		})
	})
}
