// Package retry waits for kernel objects that give no notice when they are free.
package retry

import (
	"errors"
	"syscall"
	"time"
)

// WhileBusy calls try again, at growing intervals and for about six seconds,
// while it fails with EBUSY or EAGAIN.
func WhileBusy(try func() error) error {
	for pause := 50 * time.Microsecond; ; pause *= 2 {
		err := try()
		if busy := errors.Is(err, syscall.EBUSY) || errors.Is(err, syscall.EAGAIN); !busy || pause > 4*time.Second {
			return err
		}
		time.Sleep(pause)
	}
}
