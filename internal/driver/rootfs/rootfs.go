// Package rootfs builds a sandbox's mounts as descriptors. They are made in a
// mount namespace that vanishes at once, so the host's table never holds one
// and none can be left behind.
package rootfs

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/store"
	"github.com/fumehood/fumehood/internal/thread"
)

// Trees are mounts that are not attached anywhere yet. Each lasts for as long
// as its descriptor is open or a sandbox has attached it.
type Trees struct {
	Root   *os.File
	Usr    *os.File   // of the host image
	Mounts []*os.File // in the order of the spec's
	Disk   *os.File   // with a disk limit, the file system that holds the writes
	Others []*os.File // whatever else the tier needs

	HandOvers []HandOver // one for each rw mount
}

// Close releases the trees. An overlay's last release waits for its disk.
func (t *Trees) Close() {
	for _, tree := range slices.Concat(t.Others, t.Mounts, []*os.File{t.Usr, t.Root, t.Disk}) {
		_ = tree.Close() // a missing one is nil
	}
}

// Builder holds what it takes to build trees.
type Builder struct {
	IDs IDs
	// Userns is the sandbox's user namespace.
	Userns *os.File
	// NewUserns makes a user namespace that serves only as an idmap.
	NewUserns func(uids, gids []syscall.SysProcIDMap) (*os.File, error)
	// WritableUsr says that the host's /usr can be idmapped.
	WritableUsr bool
}

// Build makes the spec's mounts, and the folders for its writes if they are new.
func (b *Builder) Build(spec *driver.Spec) (*Trees, error) {
	trees := &Trees{Mounts: make([]*os.File, len(spec.Mounts))}
	err := staged(func(s *stage) (err error) {
		if b.IDs.Privilege == store.Root {
			s.idmap = b.Userns
		}
		for i, mount := range spec.Mounts {
			if mount.Mode == api.CopyOnWrite {
				continue // it is a volume
			}
			if trees.Mounts[i], err = b.bind(s, mount, trees); err != nil {
				return err
			}
		}
		if err := s.hide(spec, trees); err != nil {
			return err
		}
		if err := trees.mountDisk(spec); err != nil {
			return err
		}
		if err := b.overlays(s, spec, trees); err != nil {
			return err
		}
		return b.makeWays(trees.Root, spec)
	})
	if err != nil {
		trees.Close()
		return nil, err
	}
	return trees, nil
}

// OpenWrites makes only the folders for the spec's writes, and any disk that holds them.
func (b *Builder) OpenWrites(spec *driver.Spec) (*Trees, error) {
	trees := new(Trees)
	var err error
	if spec.Disk > 0 {
		err = staged(func(*stage) error { return trees.mountDisk(spec) })
	}
	if err == nil {
		err = b.prepareVolumes(spec, trees.Writes(spec))
	}
	if err != nil {
		trees.Close()
		return nil, err
	}
	return trees, nil
}

func (t *Trees) mountDisk(spec *driver.Spec) (err error) {
	if spec.Disk == 0 {
		return nil
	}
	if t.Disk, err = mountImage(spec.Dir+"/disk.ext4", spec.Disk); err != nil {
		return fmt.Errorf("prepare the disk: %w", err)
	}
	return nil
}

// Writes returns a path, for any process of this user, to the folder that holds
// the sandbox's writes.
func (t *Trees) Writes(spec *driver.Spec) string {
	if t.Disk != nil {
		return fmt.Sprintf("/proc/%d/fd/%d/.", os.Getpid(), t.Disk.Fd())
	}
	return spec.Dir
}

// Bind returns a read-only mount of one of the host's own files.
func Bind(path string) (tree *os.File, err error) {
	err = staged(func(*stage) error {
		tree, err = clone(unix.AT_FDCWD, path, 0, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV, nil)
		return err
	})
	return tree, err
}

// Device returns a mount of a copy of a device's node, which anyone may use. It takes root.
func Device(path string) (tree *os.File, err error) {
	var stat unix.Stat_t
	if err := unix.Stat(path, &stat); err != nil {
		return nil, &os.PathError{Op: "stat", Path: path, Err: err}
	}
	const node = stagePoint + "/device"
	err = staged(func(*stage) error {
		err := errors.Join(unix.Mount("device", stagePoint, "tmpfs", 0, "size=4k"), unix.Mknod(node, unix.S_IFCHR, int(stat.Rdev)), unix.Chmod(node, 0o666))
		if err == nil {
			tree, err = clone(unix.AT_FDCWD, node, 0, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, nil)
		}
		return err
	})
	return tree, err
}

// CanIdmap says why the file system at path cannot be idmapped, if so.
func CanIdmap(path string, userns *os.File) error {
	tree, err := clone(unix.AT_FDCWD, path, 0, 0, userns)
	if err != nil {
		return err
	}
	return tree.Close()
}

// stage is a thread in a mount namespace of its own. Before Linux 6.15 an
// overlay takes only layers that are attached to its maker's namespace.
type stage struct {
	idmap  *os.File            // nil when rootless
	owners map[[2]int]*os.File // the idmaps of mounts, by their uid and gid
	open   []*os.File
}

// stagePoint is where the stage attaches things, each on top of the last. They
// are reached by descriptor, so any folder that is not otherwise needed would do.
const stagePoint = "/sys"

func staged(build func(*stage) error) error {
	return thread.Throwaway(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("make a mount namespace", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
			return os.NewSyscallError("make mounts private", err)
		}
		// Here a descriptor's number is a path: short, free of the characters
		// that mount options reserve, and telling the sandbox nothing of the host.
		if err := unix.Chdir("/proc/thread-self/fd"); err != nil {
			return os.NewSyscallError("chdir", err)
		}
		s := &stage{owners: map[[2]int]*os.File{}}
		defer func() {
			for _, file := range s.open {
				_ = file.Close()
			}
		}()
		return build(s)
	})
}

// keep returns a path to file that is good for as long as the stage.
func (s *stage) keep(file *os.File) string {
	s.open = append(s.open, file)
	return name(file)
}

func name(file *os.File) string { return strconv.Itoa(int(file.Fd())) }

// dir returns a path at which a folder has the owners that the sandbox should see.
func (s *stage) dir(path string) (string, error) {
	if s.idmap == nil {
		return s.plainDir(path)
	}
	tree, err := clone(unix.AT_FDCWD, path, 0, 0, s.idmap)
	if err != nil {
		return "", err
	}
	return s.keep(tree), s.attach(tree)
}

func (s *stage) plainDir(path string) (string, error) {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return "", &os.PathError{Op: "open", Path: path, Err: err}
	}
	return s.keep(os.NewFile(uintptr(fd), path)), nil
}

func (s *stage) attach(tree *os.File) error {
	return os.NewSyscallError("move_mount", unix.MoveMount(int(tree.Fd()), "", unix.AT_FDCWD, stagePoint, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

// errNoIdmap marks a file system that cannot be idmapped.
var errNoIdmap = errors.New("its file system has no idmapped mounts")

// clone returns a private copy of a mount with the given MOUNT_ATTR_* flags.
// scope is 0 or unix.AT_RECURSIVE.
func clone(dirfd int, path string, scope uint, flags uint64, idmap *os.File) (*os.File, error) {
	fd, err := unix.OpenTree(dirfd, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_EMPTY_PATH|scope)
	if err != nil {
		return nil, &os.PathError{Op: "bind", Path: path, Err: err}
	}
	attr := &unix.MountAttr{Attr_set: flags, Propagation: unix.MS_PRIVATE}
	if idmap != nil {
		attr.Attr_set, attr.Userns_fd = flags|unix.MOUNT_ATTR_IDMAP, uint64(idmap.Fd())
	}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|scope, attr); err != nil {
		_ = unix.Close(fd)
		if idmap != nil && (errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EPERM)) {
			err = errNoIdmap
		}
		return nil, &os.PathError{Op: "bind", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}
