package e2e

import (
	"fmt"
	"io"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// terminal is a command line that runs in a terminal window.
type terminal struct {
	*call
	window *os.File
}

func (c cli) inTerminal(rows, cols uint16, args ...string) terminal {
	c.t.Helper()
	window, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	must(c.t, err)
	c.t.Cleanup(func() { _ = window.Close() })
	must(c.t, unix.IoctlSetPointerInt(int(window.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(int(window.Fd()), unix.TIOCGPTN)
	must(c.t, err)
	device, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	must(c.t, err)
	defer device.Close()

	term := terminal{c.prepare(args...), window}
	term.resize(rows, cols)
	term.input, term.Stdin, term.Stdout, term.Stderr = window, device, device, device
	term.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	term.begin()
	go io.Copy(&term.stdout, window) //nolint:errcheck // a terminal's end is an error
	return term
}

func (t terminal) resize(rows, cols uint16) {
	t.t.Helper()
	must(t.t, unix.IoctlSetWinsize(int(t.window.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: cols}))
}

func TestATerminalFollowsTheWindow(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		term := b.inTerminal(30, 100, b.script("trap 'stty size' WINCH; echo $TERM $(stty size); while :; do "+forever+" & wait; done", "-it")...)
		term.await("xterm-256color 30 100")
		term.resize(50, 132)
		term.await("50 132")
		term.send("\x03")
		equal(t, term.wait().Code, 128+int(syscall.SIGINT))
	})
}

func TestCtrlCInterruptsOnlyTheForegroundJob(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		// The sums tell an answer from the echo of what was typed.
		shell := b.inTerminal(24, 80, "shell", b.id)
		shell.await("$ ")
		shell.send("python3 -q\r")
		shell.await(">>> ")
		shell.send("print(100 + 1); [0 for _ in iter(int, 1) if _]\r")
		shell.await("101")
		shell.send("\x03")
		shell.await("KeyboardInterrupt")
		shell.send("print(200 + 2); exit()\r")
		shell.await("202")
		shell.send("exit 5\r")
		equal(t, shell.wait().Code, 5)
		equal(t, b.sh("echo alive"), "alive")
	})
}

func TestACommandMayCloseItsTerminal(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		// Many programs close their streams on the way out. Python takes a while to start.
		equal(t, b.attempt("exec <&- >&- 2>&-; exec python3 -c 'exit(3)'", "-t").ExitCode, 3)
		equal(t, b.piping("typed\n").try("exec", b.id, "-it", "--", "wc", "-l"), reply{Stdout: "typed\r\n1\r\n"})
	})
}

func TestAShellReadsAScriptFromAPipe(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		equal(t, b.piping("test -t 0 || id -un\nexit 4\n").try("shell", b.id, "--user", "root"), reply{Code: 4, Stdout: "root\n"})
	})
}
