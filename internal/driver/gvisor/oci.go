package gvisor

import (
	"slices"
	"strconv"
	"strings"

	"github.com/moby/sys/capability"
	specs "github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/wire"
)

func ociSpec(spec *driver.Spec, commandCapabilities uint64) *specs.Spec {
	var names []string
	for _, c := range capability.ListKnown() {
		if (commandCapabilities|driver.GuestCapabilities|1<<unix.CAP_SYS_CHROOT)&(1<<c) != 0 {
			names = append(names, "CAP_"+strings.ToUpper(c.String()))
		}
	}
	process := &specs.Process{
		Args: []string{"fumehood-guest", wire.StdinMode}, Env: wire.GuestEnv, Cwd: "/",
		Capabilities: &specs.LinuxCapabilities{Bounding: names, Effective: names, Permitted: names},
		Rlimits:      []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: driver.OpenFiles, Hard: 1 << 20}},
	}
	if spec.Pids > 0 {
		// It counts for each user, and spares the guest for its CAP_SYS_ADMIN. A
		// job's first process is counted as the guest's.
		others := uint64(spec.Pids - 1)
		process.Rlimits = append(process.Rlimits, specs.POSIXRlimit{Type: "RLIMIT_NPROC", Soft: others, Hard: others})
	}
	linux := new(specs.Linux)
	if spec.Network.Proxied() {
		// Its stack takes over the interface of the namespace that runsc is in.
		linux.Namespaces = []specs.LinuxNamespace{{Type: specs.NetworkNamespace, Path: "/proc/self/ns/net"}}
	}
	return &specs.Spec{
		Version: specs.Version, Process: process, Hostname: driver.Hostname,
		Root:   &specs.Root{Path: rootPath, Readonly: spec.ReadOnly},
		Mounts: ociMounts(spec),
		Linux:  linux,
	}
}

func ociMounts(spec *driver.Spec) []specs.Mount {
	tmpfs := func(target string, size api.Size) specs.Mount {
		return specs.Mount{Destination: target, Type: "tmpfs", Options: []string{"nosuid", "mode=1777", "size=" + strconv.FormatInt(int64(spec.TmpfsSize(size)), 10)}}
	}
	var mounts []specs.Mount
	for i, mount := range spec.Mounts {
		mode := map[bool]string{true: "rw", false: "ro"}[mount.Mode == api.ReadWrite || mount.Mode == api.CopyOnWrite]
		mounts = append(mounts, specs.Mount{
			Destination: mount.Target, Type: "bind", Source: mountsPath + strconv.Itoa(i),
			Options: []string{"rbind", "nosuid", "nodev", mode},
		})
	}
	for _, t := range spec.Tmpfs {
		mounts = append(mounts, tmpfs(t.Target, t.Size))
	}
	for _, fallback := range []specs.Mount{
		tmpfs("/dev/shm", 0),
		// runsc would keep an empty /tmp in memory, and lose it at a stop. It does
		// not if a mount is named for it, and it skips a type that it does not know.
		{Destination: "/tmp", Type: "unmounted"},
	} {
		if !slices.ContainsFunc(mounts, func(m specs.Mount) bool { return m.Destination == fallback.Destination }) {
			mounts = append(mounts, fallback)
		}
	}
	slices.SortFunc(mounts, func(a, b specs.Mount) int { return strings.Compare(a.Destination, b.Destination) })
	return mounts
}
