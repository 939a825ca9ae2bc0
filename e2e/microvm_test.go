package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestAMicroVMNeedsItsKernelAndIsNeverEmulatedUnaskedAsRoot(t *testing.T) {
	t.Parallel()
	// A QEMU that boots nothing, as under a KVM that is there and does not work.
	broken := filepath.Join(folderOf(t, map[string]string{"bin/qemu": "#!/bin/sh\necho \"$*\" >>\"${0%/*}/calls\"\n"}), "bin/qemu")
	must(t, os.Chmod(broken, 0o755))
	d, err := newDaemon("", "FUMEHOOD_QEMU="+broken)
	must(t, err)
	t.Cleanup(func() { must(t, d.close()) })
	fh := d.cli(t).on(api.MicroVM)
	fh.refuses(fh.run("--", "true"), "no kernel", "fumehood microvm setup")
	fh.refuses(words("microvm setup --deb "+broken), "no whole Debian package")

	must(t, fh.borrowKernel())
	fh.refuses(fh.run("--", "true"), "kvm", "FUMEHOOD_MICROVM_ACCEL=tcg")
	calls, err := os.ReadFile(filepath.Join(filepath.Dir(broken), "calls"))
	must(t, err)
	equal(t, strings.Contains(string(calls), "tcg"), false)
}

func TestAMicroVMFromCreateToForkAsRoot(t *testing.T) {
	fh := emulating(t)
	m := httpsMock(t, "machine.test", nil)
	live, project := folderOf(t, map[string]string{"a": "one"}), folderOf(t, map[string]string{"a": "source"})
	fh.refuses(words("create --tier microvm --network host"), "--network host", "stack of its own")
	fh.refuses(words("create --tier microvm --mount /dev/null:/device"), "only files and folders")
	b := fh.create(m.allowed("--memory", "128m", "--cpus", "1", "--mount", live+":/live", "--mount", project+":/workspace:cow")...)
	mentions(t, strings.Join(b.status().Warnings, "\n"), "no security boundary")
	if release, _ := os.ReadFile("/proc/sys/kernel/osrelease"); b.sh("uname -r")+"\n" == string(release) {
		t.Error("it has the host's kernel")
	}
	b.hasAPowerlessMonitor()
	fh.autoAlwaysWarnsOfEmulation(b.status().Limits)

	equal(t, b.sh("cat /live/a"), "one")
	must(t, os.WriteFile(live+"/a", []byte("two"), 0o644))
	equal(t, b.sh("cat /live/a"), "two")
	denials := b.attempt("busybox nc unlisted.test 22 </dev/null").Denials
	if len(denials) != 1 || denials[0].Target != "unlisted.test:22" {
		t.Errorf("got the denials %+v", denials)
	}

	// It counts in memory, and through a file that no snapshot has.
	b.background(`mkfifo /tmp/ask /tmp/answer; exec 3>/tmp/gone 4</tmp/gone; exec 5>/tmp/holes; truncate -s 1T /tmp/holes; rm /tmp/gone /tmp/holes; echo first >&3; touch /tmp/ready
		n=0; while read -r _ </tmp/ask; do read -r last <&4; n=$((n+1)); echo $n | tee -a log >&3; echo $n after $last >/tmp/answer; done`)
	const count = "until [ -e /tmp/ready ]; do sleep 0.1; done; echo >/tmp/ask; cat /tmp/answer"
	equal(t, b.sh(count), "1 after first")
	clone := b.fork("--memory")
	equal(t, []string{b.sh(count), b.sh(count), clone.sh(count)}, []string{"2 after 1", "3 after 2", "2 after 1"})
	equal(t, clone.sh("cat a log"), "source1\n2")
	mentions(t, clone.ok("diff", clone.id), "/workspace/log")
	const random = "head -c 16 /dev/urandom | od -An -x"
	equal(t, b.sh(random) == clone.sh(random), false)
}

func (b box) hasAPowerlessMonitor() {
	b.t.Helper()
	processes := descendants(int(b.keeper(b.t)))
	i := slices.IndexFunc(processes, func(p process) bool { return strings.HasPrefix(p.name(), "qemu") })
	if i < 0 {
		b.t.Fatalf("found no QEMU among %v", processes)
	}
	status := processes[i].read("status")
	mentions(b.t, status, "CapPrm:\t0000000000000000", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")
	equal(b.t, strings.Contains(status, "Uid:\t0\t"), false)
	equal(b.t, processes[i].read("root/etc/passwd"), "")
}

func TestRunawaysEndCleanlyInAMicroVMAsRoot(t *testing.T) {
	fh := emulating(t)
	b := fh.create("--memory", "64m", "--cpus", "1", "--disk", "16m")
	endless := b.background("while :; do :; done", "--timeout", "2s")
	fh.ok("run", "--", "true")
	eventually(t, "the loop has ended", func() bool { return !b.job(endless).Running })

	for script, kind := range map[string]api.DenialKind{"head -c 300M /dev/zero | tail -n 1": api.DeniedMemory, "yes >full": api.DeniedDisk} {
		if result := b.attempt(script); result.ExitCode == 0 || len(result.Denials) != 1 || result.Denials[0].Kind != kind {
			t.Errorf("%s ended as %+v", script, result)
		}
	}
	flood := b.attempt("yes", "--timeout", "1s")
	equal(t, flood.TimedOut && strings.HasPrefix(flood.Stdout, "y\ny\n"), true)
	equal(t, b.sh("rm full; echo alive"), "alive")
}
