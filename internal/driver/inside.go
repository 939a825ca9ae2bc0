package driver

import (
	"cmp"
	"net/netip"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// What a sandbox is like inside, on every tier.
const (
	Hostname = "sandbox"
	// OpenFiles is the default soft limit on a process's descriptors.
	OpenFiles = 16384
	// GuestCapabilities are those that the guest holds and commands do not: to
	// tag a job, and to see each process's tag.
	GuestCapabilities = 1<<unix.CAP_SYS_ADMIN | 1<<unix.CAP_SYS_PTRACE
)

// Capabilities is what root inside can do, within its own user namespace. It is
// enough to install packages and run servers.
func (s *Spec) Capabilities() uint64 {
	const always = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
		1<<unix.CAP_KILL | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETPCAP |
		1<<unix.CAP_NET_BIND_SERVICE | 1<<unix.CAP_NET_RAW | 1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_AUDIT_WRITE
	if s.HasWritableMount() {
		return always // a file capability there would count on the host
	}
	return always | 1<<unix.CAP_SETFCAP
}

// OwnAddresses are those that the sandbox has beside loopback.
func (s *Spec) OwnAddresses() []netip.Addr {
	if !s.Network.Proxied() {
		return nil
	}
	return []netip.Addr{OwnAddress, OwnAddress6}
}

// TmpfsSize fills in the default size of a folder in memory. It leaves room to
// run the command that empties it.
func (s *Spec) TmpfsSize(asked api.Size) api.Size { return cmp.Or(asked, s.Memory/2, api.GiB) }

// OutputBudget is how much of its memory a sandbox spends on keeping output.
func (s *Spec) OutputBudget() int64 { return int64(min(cmp.Or(s.Memory, api.GiB)/8, 16*api.MiB)) }

// HasRoom reports whether a folder's disk can give that many bytes and keep its reserve.
func HasRoom(folder string, reserve api.Size, bytes uint64) bool {
	var fs unix.Statfs_t
	if unix.Statfs(folder, &fs) != nil {
		return true
	}
	free := fs.Bavail * uint64(fs.Bsize)
	return bytes <= free && free-bytes >= uint64(reserve)
}
