package process

import (
	"cmp"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

func (s *stdio) openTerminal(size api.TerminalSize) error {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	master, err := unix.Open("/dev/ptmx", flags, 0)
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	s.terminal = fdpass.Polled(master)
	s.sources = []*source{{file: s.terminal, kind: wire.KindData}}
	s.input.file, s.input.isTerminal = s.terminal, true

	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return fmt.Errorf("unlock a terminal: %w", err)
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	if err != nil {
		return fmt.Errorf("name a terminal: %w", err)
	}
	slave, err := unix.Open("/dev/pts/"+strconv.Itoa(int(number)), flags, 0)
	if err != nil {
		return fmt.Errorf("open a terminal: %w", err)
	}
	s.child, s.slave = [3]uintptr{uintptr(slave), uintptr(slave), uintptr(slave)}, os.NewFile(uintptr(slave), "terminal")
	return resize(s.terminal, size)
}

func resize(terminal *os.File, size api.TerminalSize) error {
	raw, err := terminal.SyscallConn()
	if err != nil {
		return err
	}
	if raw.Control(func(fd uintptr) {
		err = unix.IoctlSetWinsize(int(fd), unix.TIOCSWINSZ, &unix.Winsize{Row: cmp.Or(size.Rows, 24), Col: cmp.Or(size.Cols, 80)})
	}) != nil {
		return api.Errorf(api.Conflict, "the job's terminal has closed")
	}
	return err
}
