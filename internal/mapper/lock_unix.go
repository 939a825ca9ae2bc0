//go:build unix

package mapper

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isHeld locks a file until it is closed, unless another process has.
func isHeld(file *os.File) bool {
	return errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK)
}
