package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestADaemonThatDiesAtOnceIsQuoted(t *testing.T) {
	// Open across exec, as a caller's pipe is, and clear of the shell's own numbers.
	inherited, _, errno := syscall.Syscall(syscall.SYS_FCNTL, uintptr(syscall.Stderr), syscall.F_DUPFD, 100)
	if errno != 0 {
		t.Fatal(errno)
	}
	defer syscall.Close(int(inherited))

	// At first it finds the lock held, by a daemon that then never answers.
	dir := t.TempDir()
	script := fmt.Sprintf(`#!/bin/sh
[ -e "$FUMEHOOD_HOME/tried" ] || { : > "$FUMEHOOD_HOME/tried"; echo old news; exit 3; }
[ -e /proc/$$/fd/%d ] && echo leaked
echo "in $(pwd) for $FUMEHOOD_HOME" >&2
exit 1
`, inherited)
	if err := os.WriteFile(filepath.Join(dir, daemonName), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	t.Setenv("FUMEHOOD_URL", "")
	t.Setenv("FUMEHOOD_HOME", "state")

	got := fumehood("run -- true")
	if want := "(exit status 1)\n  in / for " + dir + "/state\n"; got.code != 125 || !strings.Contains(got.stderr, want) {
		t.Errorf("got %+v, want %q in it", got, want)
	}
	if info, err := os.Stat("state"); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the state directory is %v, %v", info, err)
	}
}
