package keeper

import (
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/seccomp"
)

// Supervisor returns one for this sandbox that tells denied of each denial.
func (p *Parts) Supervisor(profile *seccomp.Profile, denied func(thread int, denial api.Denial)) *seccomp.Supervisor {
	spec, group, memory := p.Spec, p.Cgroup, p.memory
	supervisor := &seccomp.Supervisor{
		Profile: profile,
		Denied:  denied,
		Memory:  func() (total, used api.Size) { return api.Size(memory.Load()), group.Memory() },
		HasRoom: func(bytes uint64) bool {
			return (spec.Disk > 0 && !spec.HasWritableMount()) || driver.HasRoom(spec.Dir, spec.DiskReserve, bytes)
		},
		OwnsID: p.IDs.Has,
	}
	for i, mount := range p.Spec.Mounts {
		var fs unix.Statfs_t
		if mount.Mode == api.ReadWrite && (unix.Fstatfs(int(p.Trees.Mounts[i].Fd()), &fs) != nil || fs.Type == unix.OVERLAYFS_SUPER_MAGIC) {
			supervisor.MountIsOverlay = true
		}
	}
	return supervisor
}
