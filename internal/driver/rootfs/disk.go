package rootfs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/retry"
	"github.com/fumehood/fumehood/internal/store"
)

const loopControl = "/dev/loop-control"

// DiskLack says why this host cannot enforce a disk limit, or returns nil.
func DiskLack(privilege store.Privilege) *api.Lack {
	if privilege != store.Root {
		return &api.Lack{Cause: "only root can mount a file system of a fixed size", Fix: "run the daemon as root, or bound a folder with --tmpfs"}
	}
	if err := unix.Access(loopControl, unix.W_OK); err != nil {
		return &api.Lack{Cause: fmt.Sprintf("%s: %v", loopControl, err), Fix: "run 'modprobe loop', or give the container the loop devices"}
	}
	if _, err := findMkfs(); err != nil {
		return &api.Lack{Cause: "mkfs.ext4 is not installed", Fix: "install e2fsprogs, and restart the daemon"}
	}
	return nil
}

func findMkfs() (string, error) {
	if path, err := exec.LookPath("mkfs.ext4"); err == nil {
		return path, nil
	}
	return exec.LookPath("/sbin/mkfs.ext4")
}

// mountImage mounts the file system in the file at path, making it if it is
// new. The loop device detaches itself when the mount goes.
func mountImage(path string, size api.Size) (*os.File, error) {
	image, err := os.OpenFile(path, os.O_RDWR, 0)
	if errors.Is(err, fs.ErrNotExist) {
		image, err = format(path, size)
	}
	if err != nil {
		return nil, err
	}
	defer image.Close()
	// The loop device keeps this lock. Two mounts of one image would ruin it.
	if err := retry.WhileBusy(func() error { return unix.Flock(int(image.Fd()), unix.LOCK_EX|unix.LOCK_NB) }); err != nil {
		return nil, fmt.Errorf("%s is still mounted: %w", path, err)
	}
	var device *os.File
	if err := retry.WhileBusy(func() (err error) { device, err = attachLoop(image); return err }); err != nil {
		return nil, fmt.Errorf("attach a loop device: %w", err)
	}
	defer device.Close()
	if err := unix.Mount(device.Name(), stagePoint, "ext4", unix.MS_NODEV|unix.MS_NOATIME, "discard,noinit_itable"); err != nil {
		return nil, os.NewSyscallError("mount ext4", err)
	}
	return clone(unix.AT_FDCWD, stagePoint, 0, 0, nil)
}

func format(path string, size api.Size) (*os.File, error) {
	mkfs, err := findMkfs()
	if err != nil {
		return nil, err
	}
	image, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, err
	}
	if err = image.Truncate(int64(size)); err == nil {
		// A sparse file reads as zeros, so nothing needs clearing.
		command := exec.Command(mkfs, "-qF", "-m0", "-b4096", "-i8192", "-Elazy_itable_init=1,lazy_journal_init=1,nodiscard", image.Name())
		command.Dir = "/"
		if output, runErr := command.CombinedOutput(); runErr != nil {
			err = fmt.Errorf("%s: %w: %s", mkfs, runErr, output)
		}
	}
	if err == nil {
		err = os.Rename(image.Name(), path)
	}
	if err != nil {
		return nil, errors.Join(err, image.Close())
	}
	return image, nil
}

// attachLoop fails with EBUSY if another program took the free device first.
func attachLoop(image *os.File) (*os.File, error) {
	control, err := os.OpenFile(loopControl, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer control.Close()
	number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
	if err != nil {
		return nil, err
	}
	device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	config := &unix.LoopConfig{Fd: uint32(image.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if err := unix.IoctlLoopConfigure(int(device.Fd()), config); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	return device, nil
}
