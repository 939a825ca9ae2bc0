package share

import (
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

func (t *tree) GetAttr(_ interrupt, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return t.withFile(in.NodeId, in.Fh(), func(n *node, fd int) error { return n.stat(fd, out) })
}

// withFile is [tree.with], but prefers a handle, since the host may have moved its file.
func (t *tree) withFile(id, handleID uint64, use func(n *node, fd int) error) fuse.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	if h := t.handles[handleID]; h != nil {
		return fuse.ToStatus(use(h.node, h.fd))
	}
	return fuse.ToStatus(t.using(id, use))
}

func (n *node) stat(fd int, out *fuse.AttrOut) error {
	var stat syscall.Stat_t
	err := syscall.Fstat(fd, &stat)
	if err == nil && stat.Mode&unix.S_IFMT != n.Kind {
		return unix.ESTALE // the kernel then looks the name up again
	}
	out.AttrValid = n.describe(&stat, &out.Attr)
	return err
}

func (t *tree) SetAttr(_ interrupt, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	handleID, _ := in.GetFh()
	return t.withFile(in.NodeId, handleID, func(n *node, fd int) (err error) {
		if in.Valid&(fuse.FATTR_UID|fuse.FATTR_GID) != 0 {
			uid, _ := in.GetUID()
			gid, _ := in.GetGID()
			err = unix.Fchownat(fd, "", int(int32(uid)), int(int32(gid)), unix.AT_EMPTY_PATH)
		}
		if size, asked := in.GetSize(); asked && err == nil {
			if err = unix.Truncate(pathOf(fd), int64(size)); err == nil && in.Valid&fuse.FATTR_KILL_SUIDGID != 0 {
				dropSetuid(fd)
			}
		}
		if mode, asked := in.GetMode(); asked && err == nil {
			err = unix.Chmod(pathOf(fd), mode)
		}
		if in.Valid&(fuse.FATTR_ATIME|fuse.FATTR_MTIME) != 0 && err == nil {
			err = unix.UtimesNanoAt(unix.AT_FDCWD, pathOf(fd), []unix.Timespec{
				timeToSet(in.Valid, fuse.FATTR_ATIME, fuse.FATTR_ATIME_NOW, in.Atime, in.Atimensec),
				timeToSet(in.Valid, fuse.FATTR_MTIME, fuse.FATTR_MTIME_NOW, in.Mtime, in.Mtimensec),
			}, 0)
		}
		if err != nil {
			return err
		}
		return n.stat(fd, out)
	})
}

func timeToSet(valid, given, now uint32, seconds uint64, nanoseconds uint32) unix.Timespec {
	switch {
	case valid&given == 0:
		return unix.Timespec{Nsec: unix.UTIME_OMIT}
	case valid&now != 0:
		return unix.Timespec{Nsec: unix.UTIME_NOW}
	}
	return unix.Timespec{Sec: int64(seconds), Nsec: int64(nanoseconds)}
}

// dropSetuid does what Linux does when a user other than root changes a file.
func dropSetuid(fd int) (changed bool) {
	var stat unix.Stat_t
	bits := uint32(unix.S_ISUID)
	if unix.Fstat(fd, &stat) == nil && stat.Mode&unix.S_IXGRP != 0 {
		bits |= unix.S_ISGID
	}
	return stat.Mode&bits != 0 && unix.Chmod(pathOf(fd), stat.Mode&0o7777&^bits) == nil
}

func (t *tree) StatFs(_ interrupt, in *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	return t.with(in.NodeId, func(_ *node, fd int) error {
		var fs syscall.Statfs_t
		err := syscall.Fstatfs(fd, &fs)
		out.FromStatfsT(&fs)
		return err
	})
}

func (t *tree) GetXAttr(_ interrupt, in *fuse.InHeader, name string, value []byte) (uint32, fuse.Status) {
	return t.measure(in.NodeId, func(path string) (int, error) { return unix.Getxattr(path, name, value) })
}

func (t *tree) ListXAttr(_ interrupt, in *fuse.InHeader, names []byte) (uint32, fuse.Status) {
	return t.measure(in.NodeId, func(path string) (int, error) { return unix.Listxattr(path, names) })
}

func (t *tree) measure(id uint64, read func(path string) (int, error)) (uint32, fuse.Status) {
	size := 0
	status := t.with(id, func(_ *node, fd int) (err error) {
		size, err = read(pathOf(fd))
		return err
	})
	return uint32(max(size, 0)), status
}

func (t *tree) SetXAttr(_ interrupt, in *fuse.SetXAttrIn, name string, value []byte) fuse.Status {
	return t.with(in.NodeId, func(_ *node, fd int) error { return unix.Setxattr(pathOf(fd), name, value, int(in.Flags)) })
}

func (t *tree) RemoveXAttr(_ interrupt, in *fuse.InHeader, name string) fuse.Status {
	return t.with(in.NodeId, func(_ *node, fd int) error { return unix.Removexattr(pathOf(fd), name) })
}
