//go:build unix

package cli

import (
	"os"
	"os/signal"
	"syscall"
)

func notifyResizes(resizes chan<- os.Signal) { signal.Notify(resizes, syscall.SIGWINCH) }
