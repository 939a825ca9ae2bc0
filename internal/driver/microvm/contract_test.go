package microvm_test

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/drivertest"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/driver/microvm"
)

func TestMain(m *testing.M) { drivertest.Main(m) }

// Emulation is slow, so only "make test-vm" runs the whole contract.
var short = []string{"Features", "Exec", "Writes", "FrozenFiles", "MountOwner", "BlockedCalls", "NetworkQueries"}

func TestContract(t *testing.T) {
	if os.Getenv("FUMEHOOD_TEST_TIER") == "microvm" {
		short = nil
	}
	dir := t.TempDir()
	var once sync.Once
	drivertest.Run(t, func(client *keeper.Client, programs string) driver.Driver {
		d := &microvm.Driver{Keeper: client, Dir: dir, Program: filepath.Join(programs, "fumehood-vm"), Emulate: true}
		once.Do(func() {
			deb, err := os.Open(filepath.Join(programs, "kernel.deb"))
			if err == nil {
				defer deb.Close()
				_, err = d.Setup(t.Context(), deb)
			}
			if err != nil {
				t.Errorf("set up the kernel: %v", err)
			}
		})
		return d
	}, short...)
}
