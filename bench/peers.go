package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/elastic/go-seccomp-bpf/arch"
	specs "github.com/opencontainers/runtime-spec/specs-go"

	"github.com/fumehood/fumehood/internal/driver/seccomp"
)

// bundle writes an OCI bundle whose root, like the host image's, is this machine's /usr.
func (l *lab) bundle(name string, adjust func(*specs.Spec), args ...string) (string, error) {
	dir := filepath.Join(l.dir, name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	var errs []error
	for _, folder := range []string{"usr", "proc", "dev", "sys", "tmp"} {
		errs = append(errs, os.MkdirAll(filepath.Join(dir, "rootfs", folder), 0o755))
	}
	for _, link := range []string{"bin", "lib", "lib64"} {
		errs = append(errs, os.Symlink("usr/"+link, filepath.Join(dir, "rootfs", link)))
	}
	spec := &specs.Spec{
		Version: "1.0.2", Root: &specs.Root{Path: "rootfs"},
		Process: &specs.Process{Args: args, Cwd: "/", Env: []string{"PATH=/usr/bin"}},
		Mounts: []specs.Mount{
			{Destination: "/proc", Type: "proc", Source: "proc"},
			{Destination: "/dev", Type: "tmpfs", Source: "tmpfs"},
			{Destination: "/usr", Type: "bind", Source: "/usr", Options: []string{"rbind", "ro"}},
		},
		Linux: &specs.Linux{},
	}
	adjust(spec)
	config, err := json.Marshal(spec)
	return dir, errors.Join(append(errs, err, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o644))...)
}

// runcRun returns work that runs true under runc with protections like ours: a
// user namespace, the same allowlist, and the same limits.
func (l *lab) runcRun() (func() error, error) {
	calls, err := arch.GetInfo("")
	if err != nil {
		return nil, err
	}
	var allowed []string
	for name, number := range calls.SyscallNames {
		if seccomp.Sandbox(false).Decide(seccomp.NativeCall(number, [6]uint64{})).Action != seccomp.Deny {
			allowed = append(allowed, name)
		}
	}
	dir, err := l.bundle("runc", func(spec *specs.Spec) {
		ids := []specs.LinuxIDMapping{{HostID: 0x6f000000, Size: 1 << 16}}
		spec.Linux = &specs.Linux{
			// Relative, so that it lies beneath this process's cgroup.
			CgroupsPath: fmt.Sprintf("fumehood-bench-%d", os.Getpid()),
			UIDMappings: ids, GIDMappings: ids,
			Resources: &specs.LinuxResources{Memory: &specs.LinuxMemory{Limit: new(int64(4 << 30))}, Pids: &specs.LinuxPids{Limit: new(int64(2048))}},
			Seccomp:   &specs.LinuxSeccomp{DefaultAction: specs.ActErrno, Syscalls: []specs.LinuxSyscall{{Names: allowed, Action: specs.ActAllow}}},
		}
		for _, kind := range []specs.LinuxNamespaceType{"user", "mount", "pid", "network", "ipc", "uts", "cgroup"} {
			spec.Linux.Namespaces = append(spec.Linux.Namespaces, specs.LinuxNamespace{Type: kind})
		}
	}, "true")
	return l.command("runc", "--root", l.dir+"/runc-state", "run", "--bundle", dir, "peer"), err
}

// runscExec starts a sandbox under runsc alone, and returns work that runs true in it.
func (l *lab) runscExec() (work, stop func() error, err error) {
	dir, err := l.bundle("runsc", func(*specs.Spec) {}, "sleep", "3600")
	runsc := func(args ...string) func() error {
		return l.command("runsc", append([]string{"--root", l.dir + "/runsc-state", "--platform=systrap", "--network=none", "--ignore-cgroups"}, args...)...)
	}
	if err == nil {
		err = runsc("run", "--detach", "--bundle", dir, "peer")()
	}
	return runsc("exec", "peer", "true"), runsc("delete", "--force", "peer"), err
}
