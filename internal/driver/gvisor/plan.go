package gvisor

import (
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/capability"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/driver/rootfs"
	"github.com/fumehood/fumehood/internal/driver/seccomp"
	"github.com/fumehood/fumehood/internal/guest/boot"
	"github.com/fumehood/fumehood/internal/wire"
)

// Paths in the root that runsc runs in.
const (
	runscPath   = "/runsc"
	rootPath    = "/rootfs"
	mountsPath  = "/mounts/"
	bundlePath  = "/bundle"
	tracingPath = "/tracing.json"
	eventsPath  = "/events"
	statePath   = "/state"
	imagePath   = "/image"
)

var runscFlags = []string{
	"--root=" + statePath,
	"--platform=systrap",
	"--qdisc=none",           // a packet has reached the gateway when its send returns
	"--ignore-cgroups",       // it is in the sandbox's already
	"--overlay2=none",        // writes go to the host's overlay, where snapshots can read them
	"--allow-suid",           // for sudo
	"--host-settings=ignore", // they are out of its sight
	"--pod-init-config=" + tracingPath,
}

// What the host allows gVisor beyond the sandbox's own limits. Those are
// enforced inside, where one process can be killed and not the whole kernel;
// these hold whatever happens there.
const (
	spareMemory      = 256 * api.MiB
	spareThreads     = 512
	threadsPerThread = 8
)

// Plan is the tier's [keeper.Tier].
func Plan(parts *keeper.Parts) (*keeper.Launch, error) {
	spec := parts.Spec
	var runsc string
	if err := json.Unmarshal(parts.Tools, &runsc); err != nil {
		return nil, err
	}
	// Commands must not undo the chroot, under which gVisor refuses user namespaces.
	capabilities := spec.Capabilities() &^ (1<<unix.CAP_SYS_CHROOT | 1<<unix.CAP_NET_RAW)
	network := "--network=none"
	if spec.Network.Proxied() {
		network = "--network=sandbox"
	}
	// Linux keeps a covered file from being moved or removed only in the mount
	// namespace that has the cover, which is the gofer's and not the kernel's.
	direct := "--directfs=" + strconv.FormatBool((len(spec.Hidden) == 0 && !spec.MayHide) || !spec.HasWritableMount())
	command := []string{"run", "--exec-fd=" + strconv.Itoa(boot.ProgramFD)}
	var saved manifest
	if spec.Restore != "" {
		// Processes run while their pages are read, those that they touch first.
		command = []string{"restore", "--background", "--image-path=" + imagePath}
		if err := saved.read(spec.Restore, runsc); err != nil {
			return nil, err
		}
	}
	launch := &keeper.Launch{
		Plan: boot.Plan{
			Root:     boot.Mount{Type: "tmpfs", Options: []string{"mode=755", "size=16m"}},
			Hostname: driver.Hostname, CPUs: parts.CPUs, Capabilities: capability.All,
			Program: runscPath,
			Argv:    slices.Concat([]string{"runsc"}, runscFlags, []string{network, direct}, command, []string{"--bundle=" + bundlePath, spec.ID}),
		},
		Setup: wire.Setup{
			Capabilities: capabilities, Rlimits: spec.Rlimits, OutputBudget: spec.OutputBudget(),
			KillAt: int64(spec.Memory), AnnounceResize: true, CatchSignals: true, Chroot: true, Savable: true,
			OwnAddresses: spec.OwnAddresses(),
		},
		Limits: spec.Limits,
		Wiring: capture.Routed,
	}
	if spec.Memory > 0 {
		launch.Limits.Memory += spareMemory + spec.Memory/8
	}
	if spec.MemorySoft > 0 {
		launch.Limits.MemorySoft += spareMemory / 4
	}
	if spec.Pids > 0 {
		launch.Limits.Pids = spec.Pids*threadsPerThread + spareThreads
	}
	filter, err := seccomp.Guard(spec.HasWritableMount()).Filter()
	if err != nil {
		return nil, err
	}
	launch.Plan.Filter = filter

	monitor, err := newMonitor(parts)
	if err != nil {
		return nil, err
	}
	maps.Copy(monitor.jobOf, saved.JobOf)
	launch.Monitor, launch.Kernel = monitor, &kernel{id: spec.ID, monitor: monitor}
	if launch.Plan.Steps, err = layout(parts, runsc, monitor, capabilities); err != nil {
		monitor.Close()
		return nil, err
	}
	return launch, nil
}

func layout(parts *keeper.Parts, program string, monitor *monitor, capabilities uint64) ([]boot.Step, error) {
	spec := parts.Spec
	bundle, bundleErr := json.Marshal(ociSpec(spec, capabilities))
	tracing, tracingErr := json.Marshal(monitor.tracing())
	runsc, runscErr := rootfs.Bind(program)
	events, eventsErr := rootfs.Bind(parts.Scratch)
	parts.Trees.Others = append(parts.Trees.Others, runsc, events)
	if err := errors.Join(bundleErr, tracingErr, runscErr, eventsErr); err != nil {
		return nil, err
	}
	steps := []boot.Step{
		{Path: runscPath, Mount: parts.Attach(runsc)},
		{Path: eventsPath, Mount: parts.Attach(events)},
		{Path: bundlePath + "/config.json", Write: string(bundle)},
		{Path: tracingPath, Write: string(tracing)},
		{Path: "/dev/null", Mount: &boot.Mount{Host: "/dev/null"}},
		{Path: "/tmp", Folder: true},
		{Path: "/proc", Mount: &boot.Mount{Type: "proc"}},
		{Path: rootPath, Mount: parts.Attach(parts.Trees.Root)},
	}
	if parts.Trees.Usr != nil {
		steps = append(steps, boot.Step{Path: rootPath + "/usr", Mount: parts.Attach(parts.Trees.Usr), Seal: spec.ReadOnly})
	}
	if spec.Restore != "" {
		image, err := rootfs.Bind(spec.Restore + "/" + imageFolder)
		if err != nil {
			return nil, err
		}
		parts.Trees.Others = append(parts.Trees.Others, image)
		steps = append(steps, boot.Step{Path: imagePath, Mount: parts.Attach(image)})
	}
	// runsc moves these into place, resolving each target inside the sandbox's root.
	for i, tree := range parts.Trees.Mounts {
		steps = append(steps, boot.Step{Path: mountsPath + strconv.Itoa(i), Mount: parts.Attach(tree)})
	}
	if memory := int64(spec.Memory); memory > 0 {
		steps = append(steps,
			// runsc shows the sandbox as much memory as it finds here.
			boot.Step{Path: "/meminfo", Write: wire.Meminfo(memory, memory)},
			boot.Step{Path: "/proc/meminfo", Cover: "/meminfo"},
			// It may mount a /proc of its own only while one is wholly in sight.
			boot.Step{Path: "/whole-proc", Mount: &boot.Mount{Type: "proc"}})
	}
	return steps, nil
}
