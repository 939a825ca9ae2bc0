package wasi

import (
	"errors"

	"golang.org/x/sys/unix"
)

// numbers has WASI's for each of the kernel's that a call can meet.
var numbers = map[unix.Errno]uint64{
	unix.EACCES: 2, unix.EAGAIN: 6, unix.EBADF: 8, unix.EBUSY: 10, unix.EDQUOT: 19, unix.EEXIST: 20, unix.EFBIG: 22,
	unix.EINTR: 27, unix.EINVAL: 28, unix.EIO: 29, unix.EISDIR: 31, unix.ELOOP: 32, unix.EMFILE: 33, unix.EMLINK: 34,
	unix.ENAMETOOLONG: 37, unix.ENFILE: 41, unix.ENOENT: 44, unix.ENOMEM: 48, unix.ENOSPC: 51, unix.ENOSYS: 52,
	unix.ENOTDIR: 54, unix.ENOTEMPTY: 55, unix.ENOTSOCK: 57, unix.ENOTSUP: 58, unix.EOVERFLOW: 61, unix.EPERM: 63,
	unix.EROFS: 69, unix.ESPIPE: 70, unix.ESTALE: 72, unix.ETXTBSY: 74, unix.EXDEV: 75,
}

func number(err error) uint64 {
	if err == nil {
		return 0
	}
	errno, _ := errors.AsType[unix.Errno](err)
	if known, is := numbers[errno]; is {
		return known
	}
	return numbers[unix.EIO]
}
