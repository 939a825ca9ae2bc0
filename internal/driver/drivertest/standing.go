package drivertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/store"
)

// These carry what [Main] found across its exec.
const (
	callerVariable      = "_DRIVERTEST_CALLER"
	cgroupCauseVariable = "_DRIVERTEST_CGROUP_CAUSE"
)

// Main runs a package's tests where a daemon would stand: in a cgroup that can
// have children and, for a plain user, as root of a user namespace. Their mount
// namespace is private, so that they can stage what the host looks like.
func Main(m *testing.M) {
	if os.Getenv(callerVariable) != "" {
		os.Exit(m.Run())
	}
	fmt.Fprintln(os.Stderr, "drivertest: enter namespaces:", reexec())
	os.Exit(1)
}

func reexec() error {
	argv, caller := []string{"unshare", "--mount"}, "root"
	if os.Geteuid() != 0 {
		argv, caller = append(argv, "--map-root-user", "--map-auto"), "user"
	}
	env := append(os.Environ(), callerVariable+"="+caller)
	if err := cgroup.Settle(context.Background()); err != nil {
		env = append(env, cgroupCauseVariable+"="+err.Error())
	}
	unshare, err := exec.LookPath(argv[0])
	if err != nil {
		return err
	}
	return syscall.Exec(unshare, append(argv, os.Args...), env)
}

func rootless() bool { return os.Getenv(callerVariable) != "root" }

func privilege() store.Privilege {
	if rootless() {
		return store.SubuidRange
	}
	return store.Root
}
