package microvm

import (
	"cmp"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/keeper"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
	"github.com/fumehood/fumehood/internal/driver/microvm/share"
	"github.com/fumehood/fumehood/internal/driver/native"
	"github.com/fumehood/fumehood/internal/driver/rootfs"
	"github.com/fumehood/fumehood/internal/driver/seccomp"
	"github.com/fumehood/fumehood/internal/guest/boot"
	"github.com/fumehood/fumehood/internal/store"
)

// Paths in the monitor's root.
const (
	monitorPath = "/fumehood-vm"
	kernelPath  = "/kernel"
	initrdPath  = "/initrd"
)

// What a machine needs beyond the sandbox's own limits. Those are enforced
// inside, where one process can be killed and not the whole kernel; these hold
// whatever happens there.
const (
	kernelMemory   = 96 * api.MiB
	monitorMemory  = 256 * api.MiB
	monitorThreads = 256
	// memoryStep makes sandboxes of about one size share a saved boot.
	memoryStep      = 128 * api.MiB
	unlimitedMemory = 2 * api.GiB
	maxDefaultCPUs  = 8
)

// Plan is the tier's [keeper.Tier].
func Plan(parts *keeper.Parts) (*keeper.Launch, error) {
	m := &machine{spec: parts.Spec, control: parts.Control, netns: parts.Netns}
	if err := json.Unmarshal(parts.Tools, &m.tools); err != nil {
		return nil, err
	}
	m.shape = shapeOf(parts.Spec, m.tools.Emulated)
	if parts.Spec.Restore != "" {
		if err := m.checkRestore(); err != nil {
			return nil, err
		}
	}
	steps, inside := shareFiles(parts)
	toolSteps, err := m.tools.steps(parts)
	if err = errors.Join(err, m.describeSandbox(inside)); err != nil {
		return nil, err
	}
	launch, err := native.Confine(parts, &driver.Spec{}, native.Files{Root: &boot.Mount{Type: "tmpfs", Options: []string{"mode=755", "size=64k"}}})
	if err != nil {
		return nil, err
	}
	launch.Plan.Steps = slices.Concat(launch.Plan.Steps, steps, toolSteps, []boot.Step{{Path: "/", Seal: true}})
	launch.Plan.Program, launch.Plan.Argv = monitorPath, []string{"fumehood-vm", link.MonitorMode}
	launch.Plan.Capabilities = parts.Spec.Capabilities()
	launch.Limits, launch.Wiring = m.hostLimits(), capture.Framed
	m.Monitor, launch.Monitor, launch.Kernel, launch.Virtual = launch.Monitor, m, m, m
	parts.HasDenials.Store(true) // only the machine knows
	return launch, nil
}

func shapeOf(spec *driver.Spec, emulated bool) qemu.Shape {
	memory := cmp.Or(spec.Memory, unlimitedMemory)
	memory += memory/32 + kernelMemory
	return qemu.Shape{
		Emulated: emulated, Networked: spec.Network.Proxied(), Memory: (memory + memoryStep - 1) / memoryStep * memoryStep,
		CPUs: cmp.Or(int(math.Ceil(spec.CPUs)), min(runtime.NumCPU(), maxDefaultCPUs)),
	}
}

func (m *machine) hostLimits() api.Limits {
	limits := m.spec.Limits
	if limits.Memory > 0 {
		limits.Memory = m.shape.Memory + monitorMemory + qemu.Overhead(m.shape)
	}
	if limits.MemorySoft > 0 {
		limits.MemorySoft += kernelMemory / 2
	}
	if limits.Pids > 0 {
		limits.Pids = monitorThreads + m.shape.CPUs
	}
	return limits
}

// shareFiles puts the sandbox's mounts in the folder that the monitor serves, and
// says where the machine then finds them.
func shareFiles(parts *keeper.Parts) (steps []boot.Step, inside native.Files) {
	steps = []boot.Step{{Path: link.Closed, Mount: &boot.Mount{Type: "tmpfs", Options: []string{"mode=0", "size=64k"}}}}
	serve := func(name string, tree *os.File, flags int) *boot.Mount {
		steps = append(steps, boot.Step{Path: path.Join(link.Shared, name), Mount: parts.Attach(tree)})
		return &boot.Mount{Host: path.Join(link.Shared, name), Flags: flags}
	}
	inside.Root = serve(share.Spare, parts.Trees.Root, 0)
	if parts.Trees.Usr != nil {
		inside.Usr = serve("usr", parts.Trees.Usr, 0)
	}
	for i, mount := range parts.Spec.Mounts {
		name, flags := strconv.Itoa(i), unix.MOUNT_ATTR_NOSUID
		// A tool is looked through at each command, and is seldom changed.
		if mount.Mode != api.CopyOnWrite && !slices.Contains(parts.Spec.Lent, mount.Target) {
			name = link.LivePrefix + name
		}
		if mount.Mode != api.CopyOnWrite && mount.Mode != api.ReadWrite {
			flags |= unix.MOUNT_ATTR_RDONLY
		}
		inside.Mounts = append(inside.Mounts, serve(name, parts.Trees.Mounts[i], flags))
	}
	return append(steps, boot.Step{Path: link.Closed, Seal: true}), inside
}

func (m *machine) describeSandbox(files native.Files) (err error) {
	spec := m.spec
	m.sandbox = link.Sandbox{Setup: native.Setup(spec), WritableMount: spec.HasWritableMount()}
	m.sandbox.Limits, m.sandbox.CommandPids = native.WithRoomForGuest(api.Limits{Memory: spec.Memory, Pids: spec.Pids})
	if spec.Disk == 0 {
		m.sandbox.DiskReserve = &spec.DiskReserve
	}
	m.sandbox.Plan, err = native.Inside(spec, files, nil, seccomp.Sandbox(spec.HasWritableMount()))
	return err
}

// steps show the monitor its own program, the kernel, and QEMU with its libraries.
func (t *tools) steps(parts *keeper.Parts) (steps []boot.Step, err error) {
	show := func(path string, open func(string) (*os.File, error), source string) {
		tree, openErr := open(source)
		if err = errors.Join(err, openErr); err == nil {
			parts.Trees.Others = append(parts.Trees.Others, tree)
			steps = append(steps, boot.Step{Path: path, Mount: parts.Attach(tree)})
		}
	}
	show(monitorPath, rootfs.Bind, t.Monitor)
	show(kernelPath, rootfs.Bind, t.Kernel)
	show(initrdPath, rootfs.Bind, t.Initrd)
	switch {
	case t.Emulated:
	case parts.IDs.Privilege == store.Root:
		show(kvmDevice, rootfs.Device, kvmDevice)
	default: // QEMU runs as the daemon's own user
		steps = append(steps, boot.Step{Path: kvmDevice, Mount: &boot.Mount{Host: kvmDevice}})
	}
	const readOnly = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV
	for _, folder := range []string{"/usr", "/lib", "/lib64"} {
		if target, err := os.Readlink(folder); err == nil {
			steps = append(steps, boot.Step{Path: folder, Link: target})
		} else if errors.Is(err, unix.EINVAL) {
			steps = append(steps, boot.Step{Path: folder, Mount: &boot.Mount{Host: folder, Flags: readOnly}})
		}
	}
	if prefix := t.QEMU.Prefix; prefix != "/usr" && path.Dir(prefix) != "/usr" {
		show(prefix, rootfs.Bind, prefix)
	}
	return steps, err
}

func (t *tools) machine(shape qemu.Shape, mode string) qemu.Machine {
	return qemu.Machine{
		Shape: shape, Program: t.QEMU.Program, Kernel: kernelPath, Initrd: initrdPath,
		MAC: capture.MAC().String(), MTU: capture.MTU, Argument: mode,
	}
}
