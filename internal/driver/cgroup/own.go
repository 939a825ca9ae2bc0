package cgroup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
)

// leaf is where [Settle] puts the daemon, so that its parent can have children
// with controllers.
const leaf = "fumehood-daemon"

// v2Names are the controllers that v2 must be asked for. Every group there can
// be frozen and has its processor time counted.
var v2Names = map[Controller]string{Memory: "memory", Pids: "pids", CPU: "cpu", IO: "io"}

// Own returns the group that this process is in. Where a host mounts both
// versions, the controllers are v1's.
func Own() (Group, error) {
	memberships, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return Group{}, err
	}
	mounts, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup", "cgroup2"))
	if err != nil {
		return Group{}, err
	}
	return locate(string(memberships), mounts), nil
}

func locate(memberships string, mounts []*mountinfo.Info) Group {
	v1, v2 := Group{Dirs: map[Controller]string{}}, Group{V2: true, Dirs: map[Controller]string{}}
	for line := range strings.Lines(memberships) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3)
		if len(fields) < 3 {
			continue
		}
		for _, mount := range mounts {
			relative, err := filepath.Rel(mount.Root, fields[2])
			if err != nil || !filepath.IsLocal(relative) {
				continue
			}
			for _, controller := range []Controller{Memory, Pids, CPU, CPUAcct, Freezer, IO} {
				listed := func(list string) bool { return slices.Contains(strings.Split(list, ","), string(controller)) }
				if fields[1] == "" && mount.FSType == "cgroup2" {
					v2.Dirs[controller] = filepath.Join(mount.Mountpoint, relative)
				} else if listed(fields[1]) && listed(mount.VFSOptions) {
					v1.Dirs[controller] = filepath.Join(mount.Mountpoint, relative)
				}
			}
		}
	}
	if len(v1.Dirs) > 0 {
		return v1
	}
	return v2
}

// Nursery names a group for sandboxes, beneath this process's own or beside the
// leaf that it settled in. [Group.Claim] makes it.
func Nursery(name string) (Group, error) {
	own, err := Own()
	for controller, dir := range own.Dirs {
		if own.V2 && filepath.Base(dir) == leaf {
			own.Dirs[controller] = filepath.Dir(dir)
		}
	}
	return own.Child(name), err
}

// Claim makes the group wherever that is allowed, and returns the part of it in
// which groups can be made and controlled.
func (g Group) Claim() Group {
	claimed := Group{V2: g.V2, Dirs: map[Controller]string{}}
	for controller, dir := range g.Dirs {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
			continue
		}
		if name := v2Names[controller]; g.V2 && name != "" && write(dir+"/cgroup.subtree_control", "+"+name) != nil {
			continue
		}
		if controller != IO || canWeigh(dir) {
			claimed.Dirs[controller] = dir
		}
	}
	if claimed.allowSoftLimits() {
		claimed.Dirs[SoftMemory] = claimed.Dirs[Memory]
	}
	return claimed
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
