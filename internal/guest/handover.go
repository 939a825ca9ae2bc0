package guest

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/guest/process"
	"github.com/fumehood/fumehood/internal/wire"
)

// handOver leaves a connection to the desktop program, which then answers the
// daemon directly. A kernel that may be saved must be able to close every socket
// of the host, so there the guest keeps it, and copies.
func handOver(jobs *process.Table, stream *wire.Stream) error {
	theirs, direct := stream.Conn().(*os.File)
	var ours *os.File
	if !direct {
		var err error
		if ours, theirs, err = fdpass.Pair(unix.SOCK_STREAM); err != nil {
			return err
		}
		defer ours.Close()
	}
	origin, err := jobs.HandToDesktop(theirs)
	if !direct {
		_ = theirs.Close()
	}
	if err == nil {
		err = stream.Send(origin)
	}
	if err == nil && !direct {
		relay(stream.Conn(), ours)
	}
	return err
}

// relay ends when the desktop program hangs up, as it does once the daemon has.
func relay(daemon wire.Conn, desktop *os.File) {
	pass := func(to io.Writer, from io.Reader) {
		_, _ = io.CopyBuffer(struct{ io.Writer }{to}, struct{ io.Reader }{from}, make([]byte, wire.MaxData))
	}
	go func() {
		pass(desktop, daemon)
		if raw, err := desktop.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
		}
	}()
	pass(daemon, desktop)
}
