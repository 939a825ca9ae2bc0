package cgroup

import (
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// Memory is what the group holds, less the file cache that is first to go.
func (g Group) Memory() api.Size {
	held := g.value(Memory, g.pick("memory.usage_in_bytes", "memory.current"), "")
	return api.Size(max(0, held-g.value(Memory, "memory.stat", g.pick("total_inactive_file", "inactive_file"))))
}

// CPUSeconds is the processor time that the group has used.
func (g Group) CPUSeconds() float64 {
	if g.V2 {
		return float64(g.value(CPUAcct, "cpu.stat", "usage_usec")) / 1e6
	}
	return float64(g.value(CPUAcct, "cpuacct.usage", "")) / 1e9
}

// value reads the number that follows key on a line, or that a file consists of.
func (g Group) value(controller Controller, file, key string) int64 {
	if !g.Has(controller) {
		return 0
	}
	for line := range strings.Lines(read(g.Dirs[controller] + "/" + file)) {
		if rest, ok := strings.CutPrefix(line, key); ok && (key == "" || strings.HasPrefix(rest, " ")) {
			value, _ := strconv.ParseInt(strings.TrimSpace(rest), 10, 64)
			return value
		}
	}
	return 0
}
