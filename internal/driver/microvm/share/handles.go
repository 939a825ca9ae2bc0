package share

import (
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// handle is an open file or folder.
type handle struct {
	handleState
	node  *node
	fd    int          // -1 if its file had gone by a restore
	inUse sync.RWMutex // read-held by calls that run outside the tree's lock
}

type handleState struct {
	ID      uint64
	Access  int             // O_RDONLY, O_WRONLY or O_RDWR
	Listing []fuse.DirEntry // of a folder, as it was when it was first read
}

func (t *tree) keep(h *handle) {
	if t.handles[h.ID] = h; h.node.open == nil {
		h.node.open = map[*handle]bool{}
	}
	h.node.open[h] = true
}

// reopen opens what fd is only a path to.
func reopen(fd, access int) (int, error) {
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return -1, err
	}
	if kind := stat.Mode & unix.S_IFMT; kind != unix.S_IFREG && kind != unix.S_IFDIR {
		return -1, unix.ENXIO // a pipe or a socket would lead to the host
	}
	return unix.Open(pathOf(fd), access|unix.O_CLOEXEC, 0)
}

func (t *tree) Open(_ interrupt, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return t.with(in.NodeId, func(n *node, path int) error {
		fd, err := reopen(path, int(in.Flags&unix.O_ACCMODE))
		if err == nil {
			t.opened(n, fd, in.Flags, out)
		}
		return err
	})
}

func (t *tree) opened(n *node, fd int, flags uint32, out *fuse.OpenOut) {
	out.Fh = t.newID()
	switch {
	case n.Kind != unix.S_IFDIR:
		out.OpenFlags = fuse.FOPEN_KEEP_CACHE // the kernel drops it when the size or the time changes
	case !n.Live:
		out.OpenFlags = fuse.FOPEN_KEEP_CACHE | fuse.FOPEN_CACHE_DIR
	}
	t.keep(&handle{handleState: handleState{ID: out.Fh, Access: int(flags & unix.O_ACCMODE)}, node: n, fd: fd})
}

func (t *tree) OpenDir(cancel interrupt, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return t.Open(cancel, in, out)
}

func (t *tree) Create(_ interrupt, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return t.within(in.NodeId, name, func(parent *node, folder int) error {
		// Exclusive, or a file that the host has just made would be opened unchecked.
		fd, err := unix.Openat(folder, name, int(in.Flags&unix.O_ACCMODE)|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, in.Mode&0o7777)
		if err != nil {
			return err
		}
		parent.children[name].detach()
		if err := t.enter(parent, folder, name, &out.EntryOut); err != nil {
			_ = unix.Close(fd)
			return err
		}
		t.opened(parent.children[name], fd, in.Flags, &out.OpenOut)
		return nil
	})
}

func (t *tree) Release(_ interrupt, in *fuse.ReleaseIn) { t.ReleaseDir(in) }

func (t *tree) ReleaseDir(in *fuse.ReleaseIn) {
	t.mu.Lock()
	h := t.handles[in.Fh]
	if delete(t.handles, in.Fh); h != nil {
		delete(h.node.open, h)
	}
	t.mu.Unlock()
	if h != nil {
		h.inUse.Lock()
		defer h.inUse.Unlock()
		_ = unix.Close(h.fd)
	}
}

// transfer calls use on a handle, outside the tree's lock.
func (t *tree) transfer(id uint64, use func(fd int) error) fuse.Status {
	t.mu.Lock()
	h := t.handles[id]
	if h == nil || h.fd < 0 {
		t.mu.Unlock()
		return fuse.Status(unix.ESTALE)
	}
	h.inUse.RLock()
	defer h.inUse.RUnlock()
	t.mu.Unlock()
	return fuse.ToStatus(use(h.fd))
}

func (t *tree) Read(_ interrupt, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	size := 0
	status := t.transfer(in.Fh, func(fd int) (err error) {
		size, err = unix.Pread(fd, buffer, int64(in.Offset))
		return err
	})
	return fuse.ReadResultData(buffer[:max(size, 0)]), status
}

func (t *tree) Write(_ interrupt, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	size := 0
	status := t.transfer(in.Fh, func(fd int) (err error) {
		if in.WriteFlags&fuse.WRITE_KILL_SUIDGID != 0 && dropSetuid(fd) {
			t.invalidate(in.NodeId)
		}
		size, err = unix.Pwrite(fd, data, int64(in.Offset))
		return err
	})
	return uint32(max(size, 0)), status
}

func (t *tree) Fsync(_ interrupt, in *fuse.FsyncIn) fuse.Status { return t.transfer(in.Fh, unix.Fsync) }

func (t *tree) FsyncDir(cancel interrupt, in *fuse.FsyncIn) fuse.Status { return t.Fsync(cancel, in) }

func (t *tree) Fallocate(_ interrupt, in *fuse.FallocateIn) fuse.Status {
	return t.transfer(in.Fh, func(fd int) error { return unix.Fallocate(fd, in.Mode, int64(in.Offset), int64(in.Length)) })
}

func (t *tree) Lseek(_ interrupt, in *fuse.LseekIn, out *fuse.LseekOut) fuse.Status {
	return t.transfer(in.Fh, func(fd int) error {
		offset, err := unix.Seek(fd, int64(in.Offset), int(in.Whence))
		out.Offset = uint64(offset)
		return err
	})
}

// Flush says that there is nothing to do, so that the kernel does not ask again.
func (t *tree) Flush(interrupt, *fuse.FlushIn) fuse.Status { return fuse.ENOSYS }

func (t *tree) ReadDir(_ interrupt, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	h := t.handles[in.Fh]
	if h == nil {
		return fuse.EBADF
	}
	if in.Offset == 0 || h.Listing == nil {
		if err := t.list(h); err != nil {
			return fuse.ToStatus(err)
		}
	}
	for _, entry := range h.Listing[min(in.Offset, uint64(len(h.Listing))):] {
		if !out.AddDirEntry(entry) {
			break
		}
	}
	return fuse.OK
}

// list numbers the entries itself. The host's offsets would not hold in a copy.
func (t *tree) list(h *handle) error {
	var stat unix.Stat_t
	_, err := unix.Seek(h.fd, 0, 0)
	if err == nil {
		err = unix.Fstat(h.fd, &stat)
	}
	h.Listing = nil
	for buffer := make([]byte, 32<<10); err == nil; {
		var size int
		if size, err = unix.Getdents(h.fd, buffer); size == 0 {
			break
		}
		for rest := buffer[:max(size, 0)]; len(rest) > 0; {
			var entry fuse.DirEntry
			rest = rest[entry.Parse(rest):]
			entry.Ino, entry.Off = t.inode(stat.Dev, entry.Ino), uint64(len(h.Listing)+1)
			h.Listing = append(h.Listing, entry)
		}
	}
	return err
}
