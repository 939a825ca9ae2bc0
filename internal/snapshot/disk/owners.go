// Package disk goes between trees and real folders: it captures and restores a
// sandbox's upper layers, unpacks trees as lower ones, and captures folders of the host.
//
// It reaches every file through the descriptor of its folder and follows no link,
// so neither a sandbox nor a pulled tree can lead it elsewhere.
package disk

import (
	"encoding/binary"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/store"
)

// Owners says how a sandbox's ids and its overlays' attributes lie on disk.
type Owners struct {
	Privilege store.Privilege
	UID, GID  int // the default user
}

// canonical is the same for all owners whose files lie alike.
func (o Owners) canonical() Owners {
	if o.Privilege == store.Root {
		return Owners{Privilege: store.Root}
	}
	return o
}

// swap turns ids inside into those on disk, and back.
func (o Owners) swap(uid, gid uint32) (uint32, uint32) {
	o = o.canonical()
	u, g := store.Swap{UID: o.UID, GID: o.GID}.Apply(int(uid), int(gid))
	return uint32(u), uint32(g)
}

// check refuses ids on disk that no sandbox of this daemon has.
func (o Owners) check(uid, gid uint32) error {
	if max(uid, gid) >= account.IDs {
		return api.Errorf(api.Invalid, "its owner is outside a sandbox's ids, 0 to %d", account.IDs-1)
	}
	return o.Privilege.CheckOwner(int(uid), int(gid))
}

const (
	capabilityAttribute = "security.capability"
	accessListAttribute = "system.posix_acl_access"
	defaultACLAttribute = "system.posix_acl_default"
	// Only root's overlays follow redirects.
	redirectAttribute = "trusted.overlay.redirect"
)

// isKept reports whether trees may have an attribute. The host's kernel would act on others.
func isKept(name string) bool {
	return name == capabilityAttribute || name == accessListAttribute || name == defaultACLAttribute ||
		(strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "user.overlay."))
}

// translate turns the value of an attribute on disk into that of a tree, or back.
func (o Owners) translate(name, value string, toDisk bool) (string, error) {
	switch name {
	case capabilityAttribute:
		var root uint32
		if toDisk && o.Privilege != store.SingleID { // there, only the daemon's own id exists
			root, _ = o.swap(0, 0)
		}
		return capabilitiesFor(root, value)
	case accessListAttribute, defaultACLAttribute:
		return o.swapList(value, toDisk)
	}
	return value, nil
}

// capabilitiesFor returns file capabilities that hold where the given user is root.
// Revision 3 names that user, and revision 2 means 0.
func capabilitiesFor(root uint32, value string) (string, error) {
	const revisionAt, size = 3, 20
	if len(value) != size && len(value) != size+4 {
		return "", api.Errorf(api.Invalid, "its capabilities have an unknown form")
	}
	data := []byte(value[:size])
	if data[revisionAt] = 2; root != 0 {
		data[revisionAt] = 3
		data = binary.LittleEndian.AppendUint32(data, root)
	}
	return string(data), nil
}

// swapList swaps the ids that an access control list names.
func (o Owners) swapList(value string, toDisk bool) (string, error) {
	const header, size, namedUser, namedGroup = 4, 8, 2, 8
	data := []byte(value)
	for at := header; at+size <= len(data); at += size {
		id := binary.LittleEndian.Uint32(data[at+4:])
		switch binary.LittleEndian.Uint16(data[at:]) {
		case namedUser:
			id, _ = o.swap(id, 0)
		case namedGroup:
			_, id = o.swap(0, id)
		default:
			continue
		}
		if err := o.check(id, id); err != nil && toDisk {
			return "", err
		}
		binary.LittleEndian.PutUint32(data[at+4:], id)
	}
	return string(data), nil
}
