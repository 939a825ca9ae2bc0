package thread

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/capability"
)

// ActAs has the calling thread reach files as the given user and groups, with
// only the given capabilities. gids[0] owns what it makes.
func ActAs(uid int, gids []int, capabilities uint64) error {
	if err := capability.Use(capability.All); err != nil {
		return err
	}
	// Unlike the standard library's, these calls change one thread.
	if err := unix.Setgroups(gids); err != nil {
		return os.NewSyscallError("setgroups", err)
	}
	_, _ = unix.SetfsgidRetGid(gids[0])
	_, _ = unix.SetfsuidRetUid(uid)
	// Neither reports a failure, but each returns the id in force.
	gotGID, _ := unix.SetfsgidRetGid(-1)
	gotUID, _ := unix.SetfsuidRetUid(-1)
	if gotUID != uid || gotGID != gids[0] {
		return os.NewSyscallError("setfsuid", unix.EPERM)
	}
	return capability.Use(capabilities)
}
