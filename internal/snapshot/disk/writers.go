package disk

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// A write through a mapping raises no event, and changes ctime only if it faults.
// So a file is not taken as unchanged while anything could write to it that way.

// hasWriter reports whether a file may be open or mapped for writing, by anything.
// The kernel grants a read lease only if it is not.
func hasWriter(fd int, owner uint32) bool {
	err := tryLease(fd)
	if errors.Is(err, unix.EACCES) {
		// Root of a user namespace gets a lease only as the file's owner.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		self, _ := unix.SetfsuidRetUid(int(owner))
		err = tryLease(fd)
		_ = unix.Setfsuid(self) // it reports no failure
	}
	return err != nil
}

func tryLease(fd int) error {
	_, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		// Closing is not enough, as a child between fork and exec shares the descriptor.
		_, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK)
	}
	return err
}

// protectPages writes a file out, after which the next write through any mapping faults.
func protectPages(fd int) bool {
	return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil
}

// notesFaults reports whether a file system changes ctime at the first write to a
// mapped page. tmpfs does not if the page was read first.
func notesFaults(fd int) bool {
	var disk unix.Statfs_t
	if unix.Fstatfs(fd, &disk) != nil {
		return false
	}
	switch disk.Type {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC:
		return true
	}
	return false
}
