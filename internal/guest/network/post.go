package network

import (
	"errors"
	"io"
	"os"
	"path"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// posting guards the one draft.
var posting sync.Mutex

// Post replaces a file in [wire.PostFolder].
func Post(request *wire.Post, data io.Reader) error {
	if request.Name == "" || request.Name[0] == '.' || strings.Contains(request.Name, "/") {
		return api.Errorf(api.Invalid, "%q cannot be the name of a post", request.Name)
	}
	posting.Lock()
	defer posting.Unlock()
	if err := os.MkdirAll(wire.PostFolder, 0o755); err != nil {
		return err
	}
	name := path.Join(wire.PostFolder, ".draft")
	_ = os.Remove(name) // whatever root inside may have put there
	draft, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	if err = errors.Join(compose(draft, request.After, data), draft.Close()); err == nil {
		err = os.Rename(name, path.Join(wire.PostFolder, request.Name))
	}
	if err != nil {
		_ = os.Remove(name)
	}
	return err
}

func compose(draft *os.File, after []string, data io.Reader) error {
	for _, name := range after {
		if file := openPublic(name); file != nil {
			_, err := copyAtMost(draft, file, wire.MaxPost)
			if err = errors.Join(err, file.Close()); err != nil {
				return err
			}
			break
		}
	}
	size, err := copyAtMost(draft, data, wire.MaxPost+1)
	if size > wire.MaxPost {
		return api.Errorf(api.TooLarge, "a post is past the limit of %d bytes", wire.MaxPost)
	}
	return err
}

func copyAtMost(to io.Writer, from io.Reader, limit int64) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{to}, io.LimitReader(from, limit), make([]byte, 8<<10))
}

// openPublic opens a file only if its text is no secret, since the guest can
// read more than a command can, and the path may be a command's link.
func openPublic(name string) *os.File {
	isPublic := func(info os.FileInfo, err error) bool {
		return err == nil && info.Mode().IsRegular() && info.Mode()&0o004 != 0 && info.Size() <= wire.MaxPost
	}
	if !isPublic(os.Stat(name)) { // opening a device may do something
		return nil
	}
	file, err := os.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil
	}
	var fs unix.Statfs_t
	if !isPublic(file.Stat()) || unix.Fstatfs(int(file.Fd()), &fs) != nil || fs.Type == unix.PROC_SUPER_MAGIC {
		_ = file.Close()
		return nil
	}
	return file
}
