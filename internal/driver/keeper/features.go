package keeper

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/driver/capture"
	"github.com/fumehood/fumehood/internal/driver/cgroup"
	"github.com/fumehood/fumehood/internal/driver/rootfs"
	"github.com/fumehood/fumehood/internal/store"
)

// Features returns what every tier of the keeper's with this wiring has.
func (c *Client) Features(wiring capture.Wiring) (driver.Features, error) {
	s, err := c.current()
	if err != nil {
		return driver.Features{}, err
	}
	s.probed.Do(func() { s.features = c.probe(s.host) })
	return s.host.addNetwork(s.features, wiring), nil
}

func (c *Client) probe(host Host) driver.Features {
	features := driver.Features{Problem: c.problem(host)}
	add := func(name, detail string, lack *api.Lack) {
		if lack != nil {
			detail = ""
		}
		features.Gates = append(features.Gates, api.Gate{Name: name, Detail: detail, Lack: lack})
	}
	cgroups := map[bool]string{true: "cgroup v2", false: "cgroup v1"}[host.Cgroup.V2]
	add(driver.GateMemory, cgroups, c.cgroupLack(host, cgroup.Memory))
	add(driver.GateSoftMemory, cgroups, c.cgroupLack(host, cgroup.SoftMemory))
	add(driver.GateCPU, cgroups, c.cgroupLack(host, cgroup.CPU))
	add(driver.GatePids, cgroups, c.cgroupLack(host, cgroup.Pids))
	add(driver.GateIOWeight, cgroups, c.cgroupLack(host, cgroup.IO))
	add(driver.GateDisk, "ext4 on a loop device", rootfs.DiskLack(host.Privilege))
	switch host.Privilege {
	case store.Root:
		add(driver.GateUsers, "a range of ids for each sandbox", nil)
	case store.SubuidRange:
		add(driver.GateUsers, "your subuid range", nil)
	case store.SingleID:
		add(driver.GateUsers, "", &api.Lack{
			Cause: "rootless with no subuid range, a sandbox has a single user", Remedy: api.AddSubuidRange,
			Fix: "install uidmap, run 'sudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 $USER', and restart the daemon",
		})
	}
	add(driver.GateWritableUsr, "an overlay on an idmapped mount", usrLack(host))
	for _, gate := range driver.GuestGates {
		add(gate, "", nil)
	}

	features.Denials = []api.DenialKind{api.DeniedSyscall, api.DeniedDisk}
	if host.Cgroup.Has(cgroup.Memory) {
		features.Denials = append(features.Denials, api.DeniedMemory)
	}
	if host.Cgroup.Has(cgroup.Pids) {
		features.Denials = append(features.Denials, api.DeniedPids)
	}
	return features
}

func (c *Client) problem(host Host) *api.Lack {
	switch {
	case c.Problem != nil:
		return c.Problem
	case kernelLack() != nil:
		return kernelLack()
	case host.Privilege != c.Privilege:
		return &api.Lack{
			Cause: "the running sandboxes were started with other user ids than the daemon has now",
			Fix:   "stop them, then run 'fumehood daemon stop'",
		}
	}
	return host.Problem
}

func usrLack(host Host) *api.Lack {
	const fix = "install under /home/user, or use --image"
	switch {
	case host.Privilege != store.Root:
		return &api.Lack{Cause: "rootless, the host image's /usr is read-only", Fix: fix + ", or run the daemon as root"}
	case !host.WritableUsr:
		return &api.Lack{Cause: "this machine's /usr is an overlay or cannot be idmapped, so the host image's is read-only", Fix: fix}
	}
	return nil
}

func (c *Client) cgroupLack(host Host, controller cgroup.Controller) *api.Lack {
	switch {
	case host.Cgroup.Has(controller):
		return nil
	case controller == cgroup.SoftMemory && !host.Cgroup.Has(cgroup.Memory):
		return c.cgroupLack(host, cgroup.Memory)
	case controller == cgroup.SoftMemory:
		return &api.Lack{Cause: "this kernel has no soft limits on cgroup v1", Fix: "boot with systemd.unified_cgroup_hierarchy=1"}
	case controller == cgroup.IO && !cgroup.DisksHonourWeights():
		return &api.Lack{
			Cause: "no disk of this machine honours I/O weights",
			Fix:   "run 'modprobe bfq; echo bfq >/sys/block/DISK/queue/scheduler' as root, and restart the daemon",
		}
	case c.CgroupCause != "" && host.Privilege != store.Root:
		return &api.Lack{Cause: c.CgroupCause, Fix: "run 'loginctl enable-linger' so that you have a systemd user session, and restart the daemon"}
	case c.CgroupCause != "":
		return &api.Lack{Cause: c.CgroupCause, Fix: "run fumehoodd in a writable cgroup of its own, such as a privileged container's"}
	case host.Cgroup.V2 && host.Privilege != store.Root:
		return &api.Lack{
			Cause: fmt.Sprintf("systemd does not delegate the %s controller to you", strings.TrimPrefix(string(controller), "blk")),
			Fix:   "run 'sudo systemctl edit user@.service', add [Service] and Delegate=cpu io memory pids, and log in again",
		}
	}
	return &api.Lack{
		Cause: fmt.Sprintf("the daemon may not make %s cgroups", controller),
		Fix:   "run it as root with /sys/fs/cgroup writable, or boot with systemd.unified_cgroup_hierarchy=1",
	}
}

// NamespaceLack finds out why making or using a user namespace failed.
func NamespaceLack(failure error) *api.Lack {
	return diagnoseNamespaces(failure, func(path string) (string, bool) {
		text, err := os.ReadFile(path)
		return strings.TrimSpace(string(text)), err == nil
	})
}

func diagnoseNamespaces(failure error, read func(path string) (text string, exists bool)) *api.Lack {
	is := func(path, value string) bool { text, _ := read(path); return text == value }
	exists := func(path string) bool { _, found := read(path); return found }
	release, _ := read("/proc/sys/kernel/osrelease")
	switch {
	case strings.HasSuffix(release, "-Microsoft"):
		return &api.Lack{Cause: "WSL 1 has no Linux kernel", Fix: "in Windows, run 'wsl --set-version DISTRO 2'"}
	case errors.Is(failure, unix.ENOSPC):
		return &api.Lack{
			Cause: "a limit on namespaces is reached, or is zero",
			Fix:   "raise it, as in 'sudo sysctl user.max_user_namespaces=16384'; 'sysctl user' lists them",
		}
	case exists("/.dockerenv") || exists("/run/.containerenv"):
		return &api.Lack{
			Cause: fmt.Sprintf("this container may not make namespaces or mounts (%v)", failure),
			Fix: "put FUMEHOOD_HOME on a volume, and start the container as a plain user with --security-opt seccomp=unconfined " +
				"--security-opt apparmor=unconfined --security-opt systempaths=unconfined, or as root with --privileged",
		}
	case is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1"):
		return &api.Lack{
			Cause: "AppArmor keeps user namespaces from programs that have no profile", Remedy: api.AllowInAppArmor,
			Fix: "give fumehoodd an AppArmor profile with the rule 'userns,', and restart the daemon",
		}
	case is("/proc/sys/kernel/unprivileged_userns_clone", "0"):
		return &api.Lack{Cause: "user namespaces are turned off for plain users", Fix: "run 'sudo sysctl kernel.unprivileged_userns_clone=1'"}
	}
	return &api.Lack{Cause: fmt.Sprintf("cannot use a user namespace: %v", failure), Fix: "use Linux 5.19 or later with CONFIG_USER_NS, outside any chroot"}
}

// kernelLack refuses a kernel from before overlays took idmapped layers.
var kernelLack = sync.OnceValue(func() *api.Lack {
	var name unix.Utsname
	var major, minor int
	_ = unix.Uname(&name) // it cannot fail
	release := unix.ByteSliceToString(name.Release[:])
	if _, err := fmt.Sscanf(release, "%d.%d", &major, &minor); err != nil || major*1000+minor >= 5019 {
		return nil
	}
	return &api.Lack{
		Cause: "Linux " + release + " is older than 5.19",
		Fix:   "on Ubuntu 22.04, install linux-generic-hwe-22.04; on WSL, run 'wsl --update' in Windows",
	}
})
