package store

import (
	"archive/tar"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// setAttributes gives an entry of the header's type its owner, mode, extended
// attributes and time. The owner goes first, since changing it clears setuid
// bits and capabilities.
func setAttributes(dir int, name string, header *tar.Header) error {
	if err := unix.Fchownat(dir, name, header.Uid, header.Gid, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return fmt.Errorf("set owner %d:%d: %w", header.Uid, header.Gid, err)
	}
	if header.Typeflag == tar.TypeSymlink {
		return setTime(dir, name, header.ModTime)
	}
	if err := unix.Fchmodat(dir, name, uint32(header.Mode&0o7777), 0); err != nil {
		return err
	}
	for record, value := range header.PAXRecords {
		key, isXattr := strings.CutPrefix(record, xattrRecord)
		if isXattr && isSafeXattr(key) && header.Typeflag != tar.TypeFifo {
			if err := setXattr(dir, name, key, value); err != nil {
				return fmt.Errorf("set attribute %q: %w", key, err)
			}
		}
	}
	return setTime(dir, name, header.ModTime)
}

// isSafeXattr leaves out whatever the host's kernel would act on: overlay
// attributes could redirect a look-up, and labels mean nothing here.
func isSafeXattr(key string) bool {
	return key == "security.capability" || (strings.HasPrefix(key, "user.") && !strings.HasPrefix(key, "user.overlay."))
}

func setXattr(dir int, name, key, value string) error {
	fd, err := unix.Openat(dir, name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// As in Docker, an attribute that this host cannot store is left out.
	return ignore(unix.Fsetxattr(fd, key, []byte(value), 0), unix.ENOTSUP, unix.EPERM, unix.E2BIG, unix.ERANGE, unix.ENOSPC)
}

func setTime(dir int, name string, t time.Time) error {
	stamp := unix.Timespec{Sec: max(t.Unix(), 0), Nsec: int64(t.Nanosecond())}
	return unix.UtimesNanoAt(dir, name, []unix.Timespec{stamp, stamp}, unix.AT_SYMLINK_NOFOLLOW)
}
