package mapper

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/archive"
)

// Collection says which files to bring out of each row's sandbox.
//
// They go to a draft, which takes the row's name only after its result is
// recorded. So a folder with that name is whole, and is never written to again.
type Collection struct {
	Paths []string
	To    string   // gets a folder for each row
	Limit api.Size // of one row's, as an archive
}

func (c *Collection) folder(id string) string { return filepath.Join(c.To, id) }
func (c *Collection) draft(id string) string  { return filepath.Join(c.To, ".fumehood-draft-"+id) }

func (c *Collection) check() error {
	named := map[string]string{}
	for _, path := range c.Paths {
		top := archive.TopName(path)
		if other, twice := named[top]; twice {
			return api.Errorf(api.Invalid, "%s and %s would be collected under one name", other, path).WithHint("collect a folder that holds both")
		}
		named[top] = path
	}
	if len(c.Paths) == 0 {
		return nil
	}
	return os.MkdirAll(c.To, 0o777)
}

func (c *Collection) checkVacant(id string) error {
	if _, err := os.Lstat(c.folder(id)); err == nil && len(c.Paths) > 0 {
		return api.Errorf(api.Conflict, "%s is there already, and is not of a row that has finished", c.folder(id)).
			WithHint("remove it, or name another folder with --collect-to")
	}
	return nil
}

// fetch fills a row's draft, and returns the name that it will have. The refusal
// is of a path that is missing or may not be copied; the other paths still are.
func (c *Collection) fetch(ctx context.Context, files client.Files, id string) (folder string, refusal *api.Error, err error) {
	if len(c.Paths) == 0 {
		return "", nil, nil
	}
	if err := errors.Join(c.discard(id), os.Mkdir(c.draft(id), 0o777)); err != nil {
		return "", nil, api.Errorf(api.Invalid, "cannot collect files: %v", err)
	}
	room := c.Limit
	for _, path := range c.Paths {
		err := c.copyOut(ctx, files, path, c.draft(id), &room)
		switch failure := api.AsError(err); {
		case err == nil:
		case ctx.Err() != nil || !isRefusal(err):
			return "", nil, err
		case refusal == nil:
			refusal = api.Errorf(failure.Code, "cannot collect %s: %.500s", path, failure.Message).WithHint("%s", failure.Hint)
		}
	}
	return c.folder(id), refusal, nil
}

// isRefusal holds if a copy failed for what the sandbox has, and not for the
// connection or this machine's disk.
func isRefusal(err error) bool {
	if _, refused := errors.AsType[*api.Error](err); refused {
		return !errors.Is(err, api.Unavailable)
	}
	return errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, syscall.EISDIR)
}

func (c *Collection) copyOut(ctx context.Context, files client.Files, path, into string, room *api.Size) error {
	packed, err := files.Pack(ctx, path, client.CopyOptions{FollowLink: true})
	if err != nil {
		return err
	}
	defer packed.Close()
	return archive.Unpack(&metered{packed, room, c.Limit}, into, archive.Options{Top: archive.TopName(path)})
}

// metered reads for as long as there is room.
type metered struct {
	io.Reader
	room  *api.Size
	limit api.Size
}

func (m *metered) Read(buffer []byte) (int, error) {
	n, err := m.Reader.Read(buffer)
	if *m.room -= api.Size(n); *m.room < 0 {
		return 0, api.Errorf(api.TooLarge, "the row's files are past %s", m.limit).WithHint("raise --collect-limit")
	}
	return n, err
}

// publish gives a row's draft its name, if it has one.
func (c *Collection) publish(id string) error {
	if len(c.Paths) == 0 {
		return nil
	}
	if err := os.Rename(c.draft(id), c.folder(id)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// discard removes a row's draft, with any folder that its sandbox made unwritable.
func (c *Collection) discard(id string) error {
	if len(c.Paths) == 0 {
		return nil
	}
	_ = filepath.WalkDir(c.draft(id), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700) // if it fails, so will the removal
		}
		return nil
	})
	return os.RemoveAll(c.draft(id))
}
