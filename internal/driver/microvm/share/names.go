package share

import (
	"errors"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// No call here waits for anything but the disk, so none heeds an interrupt.
type interrupt = <-chan struct{}

func (t *tree) Lookup(_ interrupt, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return t.within(in.NodeId, name, func(parent *node, folder int) error {
		err := t.enter(parent, folder, name, out)
		if errors.Is(err, unix.ENOENT) && !parent.Live {
			out.EntryValid = forGood // with no node, this says that the name stays missing
			return nil
		}
		return err
	})
}

// add makes a name and tells the kernel of it.
func (t *tree) add(id uint64, name string, out *fuse.EntryOut, create func(folder int) error) fuse.Status {
	return t.within(id, name, func(parent *node, folder int) error {
		if err := create(folder); err != nil {
			return err
		}
		parent.children[name].detach()
		return t.enter(parent, folder, name, out)
	})
}

func (t *tree) Mkdir(_ interrupt, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return t.add(in.NodeId, name, out, func(folder int) error { return unix.Mkdirat(folder, name, in.Mode) })
}

func (t *tree) Mknod(_ interrupt, in *fuse.MknodIn, name string, out *fuse.EntryOut) fuse.Status {
	if kind := in.Mode & unix.S_IFMT; kind == unix.S_IFCHR || kind == unix.S_IFBLK {
		return fuse.EPERM
	}
	return t.add(in.NodeId, name, out, func(folder int) error { return unix.Mknodat(folder, name, in.Mode, 0) })
}

func (t *tree) Symlink(_ interrupt, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return t.add(in.NodeId, name, out, func(folder int) error { return unix.Symlinkat(target, folder, name) })
}

func (t *tree) Link(_ interrupt, in *fuse.LinkIn, name string, out *fuse.EntryOut) fuse.Status {
	defer t.invalidate(in.Oldnodeid)
	return t.add(in.NodeId, name, out, func(folder int) error {
		return t.using(in.Oldnodeid, func(old *node, fd int) error {
			if err := unix.Linkat(unix.AT_FDCWD, pathOf(fd), folder, name, unix.AT_SYMLINK_FOLLOW); err != nil {
				return err
			}
			var stat unix.Stat_t
			err := unix.Fstatat(folder, name, &stat, unix.AT_SYMLINK_NOFOLLOW)
			old.Inode = t.inode(stat.Dev, stat.Ino) // programs find links by their equal numbers
			return err
		})
	})
}

func (t *tree) Unlink(_ interrupt, in *fuse.InHeader, name string) fuse.Status {
	return t.remove(in.NodeId, name, 0)
}

func (t *tree) Rmdir(_ interrupt, in *fuse.InHeader, name string) fuse.Status {
	return t.remove(in.NodeId, name, unix.AT_REMOVEDIR)
}

func (t *tree) remove(id uint64, name string, flags int) fuse.Status {
	return t.within(id, name, func(parent *node, folder int) error {
		err := unix.Unlinkat(folder, name, flags)
		if err == nil {
			parent.children[name].detach()
		}
		return err
	})
}

func (t *tree) Rename(_ interrupt, in *fuse.RenameIn, oldName, newName string) fuse.Status {
	if !isName(newName) || in.Flags&^(unix.RENAME_NOREPLACE|unix.RENAME_EXCHANGE) != 0 {
		return fuse.EINVAL
	}
	return t.within(in.NodeId, oldName, func(oldParent *node, oldFolder int) error {
		return t.using(in.Newdir, func(newParent *node, newFolder int) error {
			if err := unix.Renameat2(oldFolder, oldName, newFolder, newName, uint(in.Flags)); err != nil {
				return err
			}
			moved, replaced := oldParent.children[oldName], newParent.children[newName]
			moved.detach()
			replaced.detach()
			if moved != nil {
				moved.attach(newParent, newName)
			}
			if replaced != nil && replaced != moved && in.Flags&unix.RENAME_EXCHANGE != 0 {
				replaced.attach(oldParent, oldName)
			}
			return nil
		})
	})
}

func (t *tree) Readlink(_ interrupt, in *fuse.InHeader) (target []byte, status fuse.Status) {
	status = t.with(in.NodeId, func(_ *node, fd int) error {
		target = make([]byte, unix.PathMax)
		size, err := unix.Readlinkat(fd, "", target)
		target = target[:max(size, 0)]
		return err
	})
	return target, status
}
