package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

var (
	programs = os.Getenv("FUMEHOOD_TEST_BIN")

	// shared serves every test that neither ends its daemon nor changes its settings.
	shared *daemon
	// usualEnv is what every daemon of the tiers' tests has.
	usualEnv []string
)

// The main thread cannot exit, so keep it from the test that needs its own to.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if err := runTests(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) (err error) {
	for _, name := range []string{"fumehood", "fumehoodd", "fumehood-guest", "fumehood-desktop", "runsc"} {
		if _, err := exec.LookPath(filepath.Join(programs, name)); err != nil || !filepath.IsAbs(programs) {
			return fmt.Errorf("FUMEHOOD_TEST_BIN must be the absolute path of a folder that holds %s; 'make test' sees to that", name)
		}
	}
	// Started in the background, the programs would inherit deafness to these.
	for _, s := range []os.Signal{unix.SIGINT, unix.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	// Whatever outlives its parent stays a descendant, where it can be found.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return err
	}
	if mockCA, err = newAuthority("of mocks"); err != nil {
		return err
	}
	if onlyMicroVM {
		tiers, memoryTier, usualEnv = []api.Tier{api.MicroVM}, api.MicroVM, []string{emulate}
	}
	if shared, err = newDaemon("", usualEnv...); err == nil && onlyMicroVM {
		err = shared.borrowKernel()
	}
	if err != nil {
		return err
	}
	if m.Run() != 0 {
		err = errors.New("some tests failed")
	}
	return errors.Join(err, shared.close(), endStrays())
}

// endStrays fails if any process that the tests started is still alive.
func endStrays() error {
	if waitFor(func() bool { return len(descendants(os.Getpid())) == 0 }) {
		return nil
	}
	strays := descendants(os.Getpid())
	err := fmt.Errorf("these processes outlived their tests: %v", strays)
	for _, stray := range strays {
		stray.kill()
	}
	return err
}
