package keeper

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/driver/rootfs"
	"github.com/fumehood/fumehood/internal/store"
)

// survey prepares a new keeper, and finds out what the host allows.
func (k *keeper) survey() (err error) {
	k.host.Privilege = k.Privilege
	captureFailures := probeCapture()
	defer func() { k.host.CaptureFailures = captureFailures() }()
	k.slots = make([]bool, rootfs.Slots)
	if k.guest, err = sealedCopy(k.GuestProgram); err != nil {
		return fmt.Errorf("load the guest program: %w", err)
	}
	if k.board, k.boardFile, err = newBoard(); err != nil {
		return err
	}
	if err := k.claimCgroups(); err != nil {
		return fmt.Errorf("prepare cgroups: %w", err)
	}
	k.executeWills()
	if isOverlay(k.Dir) {
		k.host.Problem = &api.Lack{
			Cause: "the state directory is on an overlay, which cannot hold another's files",
			Fix:   "put FUMEHOOD_HOME on ext4, XFS or Btrfs (in a container: on a volume)",
		}
	}
	if k.Privilege != store.Root || k.host.Problem != nil {
		return nil
	}
	userns, err := k.newUserns(rootfs.IDs{Privilege: store.Root}.Maps())
	if err != nil {
		k.host.Problem = NamespaceLack(err)
		return nil
	}
	defer userns.Close()
	if err := rootfs.CanIdmap(k.Dir, userns); err != nil {
		k.host.Problem = &api.Lack{
			Cause: "as root, sandboxes need idmapped mounts of the state directory: " + err.Error(),
			Fix:   "put FUMEHOOD_HOME on ext4, XFS or Btrfs (in a container: on a volume), or run Fumehood as a plain user",
		}
	}
	// Overlays stack two deep, and a writable /usr takes two of ours.
	k.host.WritableUsr = !isOverlay("/usr") && rootfs.CanIdmap("/usr", userns) == nil
	return nil
}

func isOverlay(path string) bool {
	var fs unix.Statfs_t
	return unix.Statfs(path, &fs) == nil && fs.Type == unix.OVERLAYFS_SUPER_MAGIC
}

// sealedCopy returns a copy of a program that nothing can change: neither a
// sandbox through /proc, nor an upgrade while this keeper runs.
func sealedCopy(path string) (*os.File, error) {
	program, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer program.Close()
	const flags = unix.MFD_CLOEXEC | unix.MFD_ALLOW_SEALING
	fd, err := unix.MemfdCreate("fumehood-guest", flags|unix.MFD_EXEC)
	if errors.Is(err, unix.EINVAL) { // before Linux 6.3, all are executable
		fd, err = unix.MemfdCreate("fumehood-guest", flags)
	}
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	writable := os.NewFile(uintptr(fd), path)
	defer writable.Close()
	if _, err := io.Copy(writable, program); err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SEAL|unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_WRITE); err != nil {
		return nil, os.NewSyscallError("seal", err)
	}
	return os.Open(fmt.Sprintf("/proc/self/fd/%d", fd))
}

// record names a keeper's cgroups before they exist, so that the next keeper
// can sweep them if this one is killed.
type record struct {
	Version int
	Dir     string // a copy of the state directory must not sweep the original's
	Cgroup  cgroup.Group
}

func (k *keeper) claimCgroups() error {
	if err := k.releaseCgroups(); err != nil {
		return err
	}
	sum := sha256.Sum256([]byte(k.Dir))
	nursery, err := cgroup.Nursery("fumehood-" + hex.EncodeToString(sum[:6]))
	if err != nil {
		return err
	}
	data, err := json.Marshal(record{Version: 1, Dir: k.Dir, Cgroup: nursery})
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(k.Dir, recordName), data, 0o600); err != nil {
		return err
	}
	k.host.Cgroup = nursery.Claim()
	return nil
}

// releaseCgroups removes the recorded cgroups, and anything still in them.
func (k *keeper) releaseCgroups() error {
	path := filepath.Join(k.Dir, recordName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	// A record that was cut short was written before any cgroup was made.
	if old := new(record); err == nil && json.Unmarshal(data, old) == nil && old.Dir == k.Dir {
		err = old.Cgroup.Destroy()
	}
	if err != nil {
		return err
	}
	return os.Remove(path)
}
