package sandbox

import (
	"context"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// Stats says what the sandbox uses now.
func (b *Box) Stats(ctx context.Context) (api.Stats, error) {
	stats := api.Stats{MemoryLimit: b.Spec.Memory, DiskLimit: b.Spec.Disk, Disk: diskUsage(b.dir)}
	b.mu.Lock()
	s := b.session
	b.mu.Unlock()
	if s == nil {
		return stats, nil
	}
	if fs := new(unix.Statfs_t); b.Spec.Disk > 0 && unix.Statfs(s.machine.Writes(), fs) == nil {
		stats.Disk = b.Spec.Disk - api.Size(fs.Bavail)*api.Size(fs.Bsize)
	}
	usage, err := s.machine.Usage(ctx)
	stats.Memory, stats.CPUSeconds, stats.Pids = usage.Memory, usage.CPUSeconds, usage.Pids
	return stats, err
}
