package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"

	"github.com/fumehood/fumehood/api"
)

const (
	// commands is the group, within a sandbox's, that holds all but the guest.
	commands  = "commands"
	cpuPeriod = 100_000 // µs, the kernel's default
)

type setting struct {
	controller Controller
	v1, v2     string
	value      string
	optional   bool // not every kernel has the file
}

// Limit sets those limits that are not zero. Disk is not a cgroup's to limit.
func (g Group) Limit(limits api.Limits) error {
	var settings []setting
	if memory := number(limits.Memory); limits.Memory > 0 {
		settings = append(settings,
			setting{Memory, "memory.limit_in_bytes", "memory.max", memory, false},
			// Swap must not stretch the limit.
			setting{Memory, "memory.memsw.limit_in_bytes", "", memory, true},
			setting{Memory, "", "memory.swap.max", "0", true})
	}
	if limits.MemorySoft > 0 {
		settings = append(settings, setting{Memory, "memory.soft_limit_in_bytes", "memory.high", number(limits.MemorySoft), false})
	}
	if quota := int(limits.CPUs * cpuPeriod); quota > 0 {
		settings = append(settings, setting{CPU, "cpu.cfs_quota_us", "cpu.max", number(quota), false})
	}
	if limits.Pids > 0 {
		settings = append(settings, setting{Pids, "pids.max", "pids.max", number(limits.Pids), false})
	}
	if limits.IOWeight > 0 {
		for _, file := range weightFiles {
			settings = append(settings, setting{IO, file, file, number(limits.IOWeight), true})
		}
	}
	for _, s := range settings {
		file := g.pick(s.v1, s.v2)
		if !g.Has(s.controller) {
			return fmt.Errorf("there is no %s cgroup to set %s in", s.controller, cmp.Or(file, s.v1))
		}
		if file == "" {
			continue
		}
		if err := write(g.Dirs[s.controller]+"/"+file, s.value); err != nil && (!s.optional || !errors.Is(err, fs.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// weightFiles set a group's share of a disk, each for one of the kernel's schedulers.
var weightFiles = []string{"io.weight", "io.bfq.weight", "blkio.bfq.weight"}

// LimitCommands makes a group within g that holds at most pids threads, and
// returns its thread list. A thread joins by writing "0" there.
func (g Group) LimitCommands(pids int) (*os.File, error) {
	dir := g.Dirs[Pids] + "/" + commands
	if err := os.Mkdir(dir, 0o755); err != nil {
		return nil, err
	}
	if g.V2 {
		if err := errors.Join(write(dir+"/cgroup.type", "threaded"), write(g.Dirs[Pids]+"/cgroup.subtree_control", "+pids")); err != nil {
			return nil, err
		}
	}
	if err := write(dir+"/pids.max", number(pids)); err != nil {
		return nil, err
	}
	return os.OpenFile(dir+"/"+g.pick("tasks", "cgroup.threads"), os.O_WRONLY, 0)
}

func (g Group) pick(v1, v2 string) string {
	if g.V2 {
		return v2
	}
	return v1
}

func number[T ~int | ~int64](value T) string { return strconv.FormatInt(int64(value), 10) }
