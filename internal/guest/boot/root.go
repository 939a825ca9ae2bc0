package boot

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
)

type stepError struct {
	path  string
	cause error
}

func (e *stepError) Error() string { return "set up " + e.path + ": " + e.cause.Error() }

func (p *Plan) buildRoot(trees []int) error {
	// Mounts are opened while the host's are still in sight: the kernel gives a
	// new /proc only to a namespace that can see a whole one.
	root, err := p.Root.open(trees)
	if err != nil {
		return &stepError{"/", err}
	}
	mounts := make([]int, len(p.Steps))
	for i, step := range p.Steps {
		if step.Mount == nil {
			continue
		}
		if mounts[i], err = step.Mount.open(trees); err != nil {
			return &stepError{step.Path, err}
		}
	}
	defer fdpass.Close(append(slices.DeleteFunc(slices.Clone(mounts), func(fd int) bool { return fd == 0 }), root))
	if err := pivot(root); err != nil {
		return &stepError{"/", err}
	}
	for i, step := range p.Steps {
		if err := step.apply(mounts[i]); err != nil {
			return &stepError{step.Path, err}
		}
	}
	return nil
}

// open returns the mount, not yet attached anywhere.
func (m *Mount) open(trees []int) (int, error) {
	switch {
	case m.Tree > 0:
		return trees[m.Tree-1], nil
	case m.Host != "":
		tree, err := unix.OpenTree(unix.AT_FDCWD, m.Host, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
		if err == nil && m.Flags != 0 {
			err = unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: uint64(m.Flags)})
		}
		return tree, os.NewSyscallError("bind "+m.Host, err)
	}
	context, err := unix.Fsopen(m.Type, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("mount "+m.Type, err)
	}
	defer unix.Close(context)
	for _, option := range append(m.Options, "source="+m.Type) {
		key, value, _ := strings.Cut(option, "=")
		if err := unix.FsconfigSetString(context, key, value); err != nil {
			return 0, fmt.Errorf("mount %s with %s: %w", m.Type, option, err)
		}
	}
	if err := unix.FsconfigCreate(context); err != nil {
		return 0, os.NewSyscallError("mount "+m.Type, err)
	}
	mount, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, m.Flags)
	return mount, os.NewSyscallError("mount "+m.Type, err)
}

// pivot makes root the namespace's root, and drops all of the host's mounts.
func pivot(root int) error {
	if err := unix.MoveMount(root, "", unix.AT_FDCWD, "/", unix.MOVE_MOUNT_F_EMPTY_PATH); err != nil {
		return os.NewSyscallError("move_mount", err)
	}
	if err := unix.Fchdir(root); err != nil {
		return os.NewSyscallError("fchdir", err)
	}
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return os.NewSyscallError("umount", unix.Unmount(".", unix.MNT_DETACH))
}

func (s *Step) apply(mount int) error {
	var err error
	switch {
	case s.Mount != nil:
		err = attach(mount, s.Path)
	case s.Folder:
		err = os.MkdirAll(s.Path, 0o755)
	case s.Link != "":
		err = os.Symlink(s.Link, s.Path)
	case s.Write != "":
		err = withParents(s.Path, func() error { return writeFile(s.Path, s.Write) })
	case s.Cover != "":
		err = unix.Mount(s.Cover, s.Path, "", unix.MS_BIND, "")
		if errors.Is(err, unix.ENOENT) {
			return nil // this kernel has nothing there to cover
		}
	}
	if err == nil && s.Seal {
		err = unix.MountSetattr(unix.AT_FDCWD, s.Path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY})
	}
	return err
}

func attach(mount int, target string) error {
	var source unix.Stat_t
	if err := unix.Fstat(mount, &source); err != nil {
		return err
	}
	isDir := source.Mode&unix.S_IFMT == unix.S_IFDIR
	err := withParents(target, func() error {
		if isDir {
			return unix.Mkdir(target, 0o755)
		}
		return unix.Mknod(target, unix.S_IFREG|0o644, 0)
	})
	if err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("make the mount point: %w", err)
	}
	err = unix.MoveMount(mount, "", unix.AT_FDCWD, target, unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_SYMLINKS)
	if info, statErr := os.Stat(target); err != nil && statErr == nil && info.IsDir() != isDir {
		return errors.New("a folder can only be mounted on a folder, and a file on a file")
	}
	return err
}

func withParents(target string, create func() error) error {
	if err := create(); !errors.Is(err, unix.ENOENT) {
		return err
	}
	if err := os.MkdirAll(path.Dir(target), 0o755); err != nil {
		return err
	}
	return create()
}

// writeFile is os.WriteFile without the poller, which boot has no other use for.
func writeFile(name, text string) error {
	fd, err := unix.Open(name, unix.O_WRONLY|unix.O_CREAT|unix.O_CLOEXEC, 0o644)
	if err != nil {
		return err
	}
	_, err = unix.Write(fd, []byte(text))
	return errors.Join(err, unix.Close(fd))
}
