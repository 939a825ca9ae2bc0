package disk

import (
	"errors"
	"log/slog"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/thread"
)

// overlaysRaiseEvents tries whether what is done through an overlay raises events on
// its upper layer. Older kernels open the real files in a way that raises none.
var overlaysRaiseEvents = sync.OnceValue(func() bool {
	err := thread.Throwaway(probe)
	if err != nil {
		slog.Info("snapshots will scan for changes, as they cannot be watched", "reason", err)
	}
	return err == nil
})

func probe() error {
	// Any folder would do, as nothing else sees these mounts.
	const scratch = "/sys"
	for _, step := range []func() error{
		func() error { return unix.Unshare(unix.CLONE_NEWNS) },
		func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") },
		func() error { return unix.Mount("probe", scratch, "tmpfs", 0, "") },
		func() error { return unix.Chdir(scratch) },
		func() error {
			return errors.Join(unix.Mkdir("lower", 0o700), unix.Mkdir("upper", 0o700), unix.Mkdir("work", 0o700),
				unix.Mkdir("merged", 0o700), os.WriteFile("upper/file", nil, 0o600))
		},
		func() error {
			return unix.Mount("probe", "merged", "overlay", 0, "lowerdir=lower,upperdir=upper,workdir=work,userxattr")
		},
	} {
		if err := step(); err != nil {
			return err
		}
	}
	top, err := openTop("upper")
	if err != nil {
		return err
	}
	defer top.close()
	q, err := newQueue()
	if err != nil {
		return err
	}
	defer func() { go unix.Close(q.fd) }() // which takes milliseconds

	// Only the folder is marked, as it is once the kernel has dropped a file from its cache.
	w, file := q.newWatch(top), new(node)
	w.add(top, ".", &node{listing: new(listing)})
	h, err := w.handleOf(top, "file")
	if err := errors.Join(err, w.failure); err != nil {
		return err
	}
	q.route(h, w, file)
	raised := func() bool {
		q.drain()
		defer clear(w.touched)
		return w.touched[file]
	}
	fd, err := unix.Open("merged/file", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	opened := raised()
	if _, err := unix.Write(fd, []byte{0}); err != nil {
		return err
	}
	if !opened || !raised() {
		return errors.New("this kernel's overlays raise no events on their upper layer")
	}
	return nil
}
