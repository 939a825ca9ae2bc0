package driver

import (
	"fmt"

	"github.com/fumehood/fumehood/api"
)

// PidsDenial explains a fork that the limit on processes refused.
func PidsDenial(limit int) api.Denial {
	return api.Denial{
		Kind: api.DeniedPids, Target: "a new process or thread", Rule: fmt.Sprintf("pids=%d", limit),
		Hint: fmt.Sprintf("run fewer at once, or create the sandbox with --pids %d", 2*limit),
	}
}

// MemoryDenial explains a process that was killed at the memory limit.
func MemoryDenial(victim string, limit api.Size) api.Denial {
	return api.Denial{
		Kind: api.DeniedMemory, Target: victim, Rule: "memory=" + limit.String(),
		Hint: fmt.Sprintf("it was killed when the sandbox ran out of memory; use less, or create the sandbox with --memory %s", 2*limit),
	}
}
