package rootfs

import (
	"syscall"

	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/store"
)

// As root, each sandbox gets ids of its own, from a stretch that neither
// useradd nor systemd hands out.
const (
	firstID = 0x70000000
	// Slots is how many sandboxes can run at once.
	Slots = 4000
)

// IDs says who a sandbox's users are outside it.
//
// As root they are nobody: a range that only this sandbox has, through which
// idmapped mounts show it shared layers. Rootless there is one range and no
// idmapping, so the default user trades places with root, which is the daemon's
// own user. What it writes to a mount is then that user's.
type IDs struct {
	Privilege store.Privilege
	Slot      int
	UID, GID  int // the default user
}

func (ids IDs) base() int { return firstID + ids.Slot*account.IDs }

// Maps returns the id maps of the sandbox's user namespace.
func (ids IDs) Maps() (uids, gids []syscall.SysProcIDMap) {
	return ids.mapping(ids.UID), ids.mapping(ids.GID)
}

func (ids IDs) mapping(user int) []syscall.SysProcIDMap {
	switch {
	case ids.Privilege == store.Root:
		return []syscall.SysProcIDMap{{HostID: ids.base(), Size: account.IDs}}
	case ids.Privilege == store.SingleID:
		return []syscall.SysProcIDMap{{ContainerID: user, Size: 1}}
	case user == 0:
		// A range may not span two of the parent namespace's.
		return append(unchanged(0, 0, account.IDs), syscall.SysProcIDMap{Size: 1})
	}
	return append(unchanged(1, user, account.IDs),
		syscall.SysProcIDMap{ContainerID: user, Size: 1},
		syscall.SysProcIDMap{HostID: user, Size: 1})
}

// ownerMapping is the idmap of a mount: its owner appears as the default user,
// and the sandbox's other users write as their own ids outside.
func (ids IDs) ownerMapping(owner, user int) []syscall.SysProcIDMap {
	return append(unchanged(ids.base(), ids.base()+user, ids.base()+account.IDs),
		syscall.SysProcIDMap{ContainerID: owner, HostID: ids.base() + user, Size: 1})
}

// unchanged maps each id in [from, to) to itself, but for except.
func unchanged(from, except, to int) []syscall.SysProcIDMap {
	var maps []syscall.SysProcIDMap
	for _, span := range [][2]int{{from, except}, {except + 1, to}} {
		if size := span[1] - span[0]; size > 0 {
			maps = append(maps, syscall.SysProcIDMap{ContainerID: span[0], HostID: span[0], Size: size})
		}
	}
	return maps
}

// Has reports whether an id outside belongs to a user or group of the sandbox.
func (ids IDs) Has(id int) bool {
	switch ids.Privilege {
	case store.Root:
		return id >= ids.base() && id < ids.base()+account.IDs
	case store.SingleID:
		return id == 0
	}
	return id < account.IDs && id != overflowID
}

// overflowID is what the kernel shows for an owner that a namespace has no id for.
const overflowID = 65534

// root returns the ids outside that own what the sandbox's root makes.
func (ids IDs) root() (uid, gid int) {
	switch ids.Privilege {
	case store.Root:
		return ids.base(), ids.base()
	case store.SingleID:
		return 0, 0
	}
	return ids.UID, ids.GID
}

// user returns the ids outside that own what the default user makes.
func (ids IDs) user() (uid, gid int) {
	if ids.Privilege == store.Root {
		return ids.base() + ids.UID, ids.base() + ids.GID
	}
	return 0, 0
}
