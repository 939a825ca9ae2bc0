package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/home"
	"github.com/fumehood/fumehood/internal/store"
	"github.com/fumehood/fumehood/internal/thread"
)

// standing is what this daemon may do on this host.
type standing struct {
	Privilege store.Privilege
	// Problem is why no sandbox can start. The daemon serves all the same, to say so.
	Problem     *api.Lack
	CgroupCause string

	lock *os.File
}

var errLockHeld = errors.New("another daemon is using the state directory")

// takeStanding makes this the state directory's only daemon, with a cgroup and
// the right to mount. For a plain user it returns in a child process.
func takeStanding(dir home.Dir, argv []string) (*standing, error) {
	if stage := os.Getenv(stageVariable); stage != "" {
		return arrive(stage, argv)
	}
	s := new(standing)
	var err error
	if s.lock, err = os.Open(string(dir)); err != nil {
		return nil, err
	}
	if err := unix.Flock(int(s.lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s; 'fumehood daemon stop' ends it", errLockHeld, dir)
	} else if err != nil {
		return nil, os.NewSyscallError("lock "+string(dir), err)
	}
	if err := cgroup.Settle(context.Background()); err != nil {
		s.CgroupCause = err.Error()
	}

	if os.Geteuid() == 0 {
		s.Privilege, err = privilegeOfRoot(), tryMount()
	} else {
		err = s.enterUserns(argv)
	}
	if _, childRan := errors.AsType[exitCode](err); childRan {
		return nil, err
	}
	if err != nil {
		s.Problem = keeper.NamespaceLack(err)
	}
	return s, nil
}

// privilegeOfRoot tells the host's root from that of a container's user namespace.
func privilegeOfRoot() store.Privilege {
	text, _ := os.ReadFile("/proc/self/uid_map") // absent without user namespaces, which a probe then finds
	mapped := 0
	for line := range strings.Lines(string(text)) {
		var inside, outside, count int
		if _, err := fmt.Sscan(line, &inside, &outside, &count); err == nil {
			mapped += count
		}
	}
	switch {
	case mapped == 0 || mapped == 1<<32-1:
		return store.Root
	case mapped >= account.IDs:
		return store.SubuidRange
	}
	return store.SingleID
}

// tryMount finds out whether this process may mount in a namespace of its own.
func tryMount() error {
	return thread.Throwaway(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		return os.NewSyscallError("mount", unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
	})
}
