package rootfs

import (
	"errors"
	"fmt"
	"os"
	"path"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/store"
)

// maxDepth bounds the descriptors that a walk holds.
const maxDepth = 512

// walk visits a mount's source and all beneath it, following no link even if
// the sandbox is moving things meanwhile. What it cannot open it passes over.
func walk(source string, visit func(dirfd int, name, relative string, stat *unix.Stat_t)) error {
	top, stat, err := openSource(source)
	if err != nil {
		return err
	}
	defer unix.Close(top)
	visit(top, "", ".", &stat)

	var descend func(parent int, name, relative string, depth int)
	descend = func(parent int, name, relative string, depth int) {
		fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		if err != nil {
			return
		}
		dir := os.NewFile(uintptr(fd), name)
		defer dir.Close()
		names, _ := dir.Readdirnames(0)
		for _, name := range names {
			if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			visit(fd, name, path.Join(relative, name), &stat)
			if stat.Mode&unix.S_IFMT == unix.S_IFDIR && depth < maxDepth {
				descend(fd, name, path.Join(relative, name), depth+1)
			}
		}
	}
	descend(top, ".", ".", 0)
	return nil
}

// Sockets lists the sockets beneath a mount's source, relative to it.
func Sockets(source string) (sockets []string, err error) {
	err = walk(source, func(_ int, name, relative string, stat *unix.Stat_t) {
		if name != "" && stat.Mode&unix.S_IFMT == unix.S_IFSOCK {
			sockets = append(sockets, relative)
		}
	})
	return sockets, err
}

// HandOver gives the owner of an rw mount what the sandbox's other users, such
// as root, have made there since the given time. An idmap can make only one of
// them that owner.
func HandOver(mount api.Mount, ids IDs, since time.Time) error {
	if mount.Mode != api.ReadWrite || ids.Privilege == store.SingleID {
		return nil
	}
	since = since.Add(-time.Second) // files take their times from a coarser clock
	var owner unix.Stat_t           // rootless, the daemon's own user
	var errs []error
	err := walk(mount.Source, func(dirfd int, name, relative string, stat *unix.Stat_t) {
		if name == "" && ids.Privilege == store.Root {
			owner = *stat
		}
		heirs := func(stat *unix.Stat_t) (uid, gid int) {
			uid, gid = -1, -1
			changed := time.Unix(stat.Ctim.Unix()).After(since)
			if changed && stat.Uid != owner.Uid && ids.Has(int(stat.Uid)) {
				uid = int(owner.Uid)
			}
			if changed && stat.Gid != owner.Gid && ids.Has(int(stat.Gid)) {
				gid = int(owner.Gid)
			}
			return uid, gid
		}
		if uid, gid := heirs(stat); uid < 0 && gid < 0 {
			return
		}
		// Decide again on an open file, since the name may lead to another by now.
		fd, opened := dirfd, unix.Stat_t{}
		if name != "" {
			var err error
			if fd, err = unix.Openat(dirfd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
				return
			}
			defer unix.Close(fd)
		}
		err := unix.Fstat(fd, &opened)
		if uid, gid := heirs(&opened); err == nil {
			err = unix.Fchownat(fd, "", uid, gid, unix.AT_EMPTY_PATH)
		}
		if err != nil && len(errs) == 0 {
			errs = append(errs, fmt.Errorf("hand over %s: %w", path.Join(mount.Source, relative), err))
		}
	})
	return errors.Join(append(errs, err)...)
}
