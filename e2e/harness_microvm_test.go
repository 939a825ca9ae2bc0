package e2e

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// onlyMicroVM has the tests of every tier run on emulated microVMs instead, as
// "make test-vm" asks.
var onlyMicroVM = os.Getenv("FUMEHOOD_TEST_TIER") == string(api.MicroVM)

const emulate = "FUMEHOOD_MICROVM_ACCEL=tcg"

// emulationWarning is what tests that suit every tier do not expect.
var emulationWarning = regexp.MustCompile(`(?m)^fumehood: warning: this microVM is emulated.*\n`)

// sharedKernel spares other daemons the work of setting theirs up.
var sharedKernel = sync.OnceValues(func() (string, error) {
	err := shared.do(context.Background(), "microvm", "setup", "--deb", filepath.Join(programs, "kernel.deb"))
	return filepath.Join(shared.home, "microvm", "kernel"), err
})

func (d *daemon) borrowKernel() error {
	kernel, err := sharedKernel()
	if err != nil || d == shared {
		return err
	}
	if err := os.MkdirAll(filepath.Join(d.home, "microvm"), 0o700); err != nil {
		return err
	}
	return os.Symlink(kernel, filepath.Join(d.home, "microvm", "kernel"))
}

// emulating returns a daemon of the test's own that runs microVMs.
func emulating(t *testing.T) cli {
	t.Helper()
	t.Parallel()
	fh := ownDaemon(t, emulate).on(api.MicroVM)
	if !onlyMicroVM {
		must(t, fh.borrowKernel())
	}
	return fh
}
