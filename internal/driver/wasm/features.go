package wasm

import (
	"maps"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
)

func (d *Driver) describe() driver.Features {
	const native = "use --tier native"
	lacks := func(gate, cause, fix string) api.Gate {
		return api.Gate{Name: gate, Lack: &api.Lack{Cause: "on the wasm tier, " + cause, Fix: fix}}
	}
	return driver.Features{
		Modules: true, Programs: slices.Sorted(maps.Keys(d.programs)),
		MinMemory: api.MiB, DefaultMemory: defaultMemory,
		Denials: []api.DenialKind{api.DeniedFile, api.DeniedMemory, api.DeniedDisk},
		Gates: []api.Gate{
			{Name: driver.GateMemory, Detail: "of its modules' memories, tables and stacks"},
			{Name: driver.GatePids, Detail: "modules at once"},
			{Name: driver.GateMountSockets, Detail: "only plain files and folders open"},
			lacks(driver.GateSoftMemory, "memory is never reclaimed", "use --memory alone, or --tier native"),
			lacks(driver.GateCPU, "a module has one thread, and takes turns with the others", "bound it with --timeout, or "+native),
			lacks(driver.GateIOWeight, "modules do their I/O as the daemon", native),
			lacks(driver.GateDisk, "a sandbox has no disk, only its mounts", "leave out --disk, or "+native),
			lacks(driver.GateUsers, "there are no users", "leave out --user, or "+native),
			lacks(driver.GateNetwork, "a module has no sockets", native),
			lacks(driver.GateHostNetwork, "a module has no sockets", native),
			lacks(driver.GatePorts, "a module has no sockets", native),
			lacks(driver.GateMemorySnapshots, "a running module cannot be saved", "use --tier gvisor"),
			lacks(driver.GateImages, "there is no Linux, and no file but those of the mounts", "use --mount, or --tier native"),
			lacks(driver.GateFiles, "a sandbox has no files of its own", "use the source of an rw mount, or --tier native"),
			lacks(driver.GateSnapshots, "a sandbox has no files of its own", "use an rw mount, or --tier native"),
			lacks(driver.GateTerminals, "a module has only pipes", "leave out -t, or "+native),
			lacks(driver.GateInterpreters, "no state lasts between commands", "run 'python -c CODE' or 'qjs -e CODE' as a command, or "+native),
			lacks(driver.GateDesktop, "there is no screen", native),
			lacks(driver.GatePools, "a start is no slower than a claim", "run or create without a pool"),
		},
	}
}
