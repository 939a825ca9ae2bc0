package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/capability"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/store"
	"github.com/fumehood/fumehood/internal/thread"
)

// overlays makes the root, and for the host image its /usr.
func (b *Builder) overlays(s *stage, spec *driver.Spec, trees *Trees) error {
	writes := spec.Dir
	if trees.Disk != nil {
		if err := s.attach(trees.Disk); err != nil {
			return err
		}
		writes = name(trees.Disk)
	}
	writableUsr := spec.UsrMask != "" && b.WritableUsr
	if err := b.prepareWrites(writes + "/root"); err != nil {
		return err
	}
	if writableUsr {
		if err := b.prepareWrites(writes + "/usr"); err != nil {
			return err
		}
	}
	writes, err := s.dir(writes)
	if err != nil {
		return err
	}
	var lowers []string
	for _, layer := range slices.Backward(spec.Layers) {
		lower, err := s.dir(layer)
		if err != nil {
			return err
		}
		lowers = append(lowers, lower)
	}
	if spec.UsrMask != "" {
		if trees.Usr, err = b.publicUsr(s, spec.UsrMask); err != nil {
			return fmt.Errorf("mount the host's /usr: %w", err)
		}
	}

	// An overlay makes its own files as whoever mounted it, who must be a user
	// that the idmap knows.
	if uid, gid := b.IDs.root(); b.IDs.Privilege != store.SingleID {
		if err := thread.ActAs(uid, []int{gid}, capability.All); err != nil {
			return err
		}
	}
	if writableUsr {
		if err := s.attach(trees.Usr); err != nil {
			return err
		}
		if trees.Usr, err = b.writable(spec, writes+"/usr", s.keep(trees.Usr)); err != nil {
			return err
		}
	}
	trees.Root, err = b.writable(spec, writes+"/root", lowers...)
	return err
}

func (b *Builder) prepareWrites(dir string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		// A volatile overlay leaves this behind to refuse the next mount.
		err = os.RemoveAll(dir + "/work/work/incompat")
		if _, statErr := os.Lstat(dir + "/work"); err != nil || statErr == nil {
			return err
		}
	} else if err != nil {
		return err
	}
	// The upper folder gives the sandbox's root folder its mode and owner.
	if err := os.Mkdir(dir+"/upper", 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if b.IDs.Privilege == store.SubuidRange {
		if err := os.Chown(dir+"/upper", b.IDs.UID, b.IDs.GID); err != nil {
			return err
		}
	}
	return os.Mkdir(dir+"/work", 0o700)
}

func (b *Builder) writable(spec *driver.Spec, dir string, lowers ...string) (*os.File, error) {
	options := "upperdir=" + dir + "/upper,workdir=" + dir + "/work,index=off"
	if b.IDs.Privilege == store.Root {
		options += ",redirect_dir=on,metacopy=off" // or renaming a folder of the image fails
	}
	if spec.Throwaway {
		options += ",volatile" // or unmounting syncs the host's whole file system
	}
	tree, err := b.overlay(lowers, options)
	if errors.Is(err, unix.EINVAL) {
		return nil, api.Errorf(api.Unsupported, "cannot mount an overlay that writes to %s: %v", spec.Dir, err).
			WithHint("put FUMEHOOD_HOME on ext4, XFS, Btrfs or tmpfs (in a container: on a volume); dmesg has the kernel's reason")
	}
	return tree, err
}

// publicUsr returns the host's /usr, read-only, under mask.
//
// Root inside must not read a file there that is not world-readable, though it
// appears to own it. An overlay reaches its layers as whoever mounted it, so
// this one is mounted by a user who owns nothing.
func (b *Builder) publicUsr(s *stage, mask string) (*os.File, error) {
	openDir := s.plainDir
	if b.WritableUsr {
		openDir = s.dir
	}
	mask, maskErr := openDir(mask)
	usr, usrErr := openDir("/usr")
	if err := errors.Join(maskErr, usrErr); err != nil {
		return nil, err
	}
	if b.IDs.Privilege != store.SingleID {
		const stranger = overflowID - 1
		if err := thread.ActAs(stranger, []int{stranger}, 1<<unix.CAP_SYS_ADMIN); err != nil {
			return nil, err
		}
	}
	tree, err := b.overlay([]string{mask, usr}, "index=off")
	if errors.Is(err, unix.EINVAL) && b.IDs.Privilege != store.Root {
		// Rootless, a folder with mounts beneath it (as on WSL) cannot be a layer.
		// No user of the sandbox is the host's root, so its modes still hold.
		return coveredUsr(mask)
	}
	return tree, err
}

// coveredUsr binds the host's /usr, with an empty folder wherever mask has a whiteout.
func coveredUsr(mask string) (*os.File, error) {
	if err := capability.Use(capability.All); err != nil {
		return nil, err
	}
	err := filepath.WalkDir(mask+"/", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type()&fs.ModeCharDevice == 0 {
			return err
		}
		hidden := "/usr" + strings.TrimPrefix(path, mask)
		if err := unix.Mount("empty", hidden, "tmpfs", unix.MS_RDONLY, "mode=755"); err != nil && !errors.Is(err, unix.ENOENT) {
			return &fs.PathError{Op: "hide", Path: hidden, Err: err}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return clone(unix.AT_FDCWD, "/usr", unix.AT_RECURSIVE, unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NODEV, nil)
}

// overlay uses mount(2), as fsconfig(2) takes no more than 256 bytes of layers.
func (b *Builder) overlay(lowers []string, options string) (*os.File, error) {
	options += ",lowerdir=" + strings.Join(lowers, ":")
	if b.IDs.Privilege != store.Root {
		options += ",userxattr"
	}
	if err := unix.Mount("overlay", stagePoint, "overlay", unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return nil, os.NewSyscallError("mount overlay", err)
	}
	return clone(unix.AT_FDCWD, stagePoint, 0, 0, nil)
}
