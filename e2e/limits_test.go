package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

func TestASandboxSeesItsOwnLimits(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := fh.create("--cpus", "1", "--memory", "512m", "--ulimit", "nofile=100:200")
		equal(t, b.sh("nproc; awk '/MemTotal/ { print $2 / 1024 }' /proc/meminfo"), "1\n512")
		equal(t, b.sh("ulimit -Sn; ulimit -Hn"), "100\n200")
	})
}

func TestADenialBelongsToItsCommand(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		const wait = "echo ready; read line"
		background := b.background(wait, "-i")
		innocent := b.start(b.script(wait, "-i", "--json")...)
		eventually(t, "both bystanders run", func() bool { return strings.Count(b.ok("logs", b.id), "ready") == 2 })

		denied(t, b.attempt("unshare --user true"), api.DeniedSyscall, "unshare")
		innocent.send("\n")
		equal(t, decode[api.Result](t, innocent.wait().Stdout).Denials, []api.Denial{})
		equal(t, b.piping("\n").result("attach", b.id, background, "-i").Denials, []api.Denial{})
		b.sh("true")
	})
}

func TestNestingNamesTheWayRound(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		got := fh.try(fh.run(words("-- unshare --user --map-root-user true")...)...)
		equal(t, got.Code, 1)
		mentions(t, got.Stderr, "denied syscall unshare", "--no-sandbox")
	})
}

func TestRootInsideCannotMount(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		denied(t, b.attempt("sudo mount -t tmpfs none /mnt"), api.DeniedSyscall, "--tmpfs")
	})
}

func TestAProcessPastTheMemoryLimitDiesAlone(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := fh.create("--memory", "200m")
		bystander := b.background(forever)
		hog := b.attempt(`exec python3 -c 'kept = [b"x" * 2**20 for _ in range(800)]'`)
		equal(t, hog.ExitCode, api.ExitSignaled+int(unix.SIGKILL))
		denied(t, hog, api.DeniedMemory, "200MiB", "--memory")
		equal(t, b.sh("echo alive"), "alive")
		equal(t, b.job(bystander).Running, true)
	})
}

func TestAForkPastTheProcessLimitIsExplained(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := fh.create("--pids", "30")
		// The children wait on a pipe, so they end with their parent.
		denied(t, b.attempt(`exec python3 -c '
import os
r, w = os.pipe()
for _ in range(100):
    if os.fork() == 0:
        os.close(w), os.read(r, 1), os._exit(0)'`), api.DeniedPids, "pids=30", "--pids")
		eventually(t, "commands run again", func() bool { return b.try("exec", b.id, "--", "true").Code == 0 })
	})
}

func TestTheDiskLimitHoldsAsRoot(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := fh.create("--disk", "32m")
		b.sh("echo kept > small")
		denied(t, b.attempt("head -c 64M /dev/zero > big"), api.DeniedDisk, "32MiB", "--disk")
		_, err := b.Files().Write(t.Context(), "upload", strings.NewReader(noise(4*api.MiB)))
		failsWith(t, err, api.NoSpace)

		b.sh("rm big")
		b.ok("stop", b.id)
		b.ok("start", b.id)
		equal(t, b.sh("head -c 8M /dev/zero > fits; cat small"), "kept")
		b.ok("rm", b.id)
		b.forgets(t, b.id)
	})
}

// smallDisk mounts a file system of the test's own.
func smallDisk(t *testing.T, size api.Size) string {
	t.Helper()
	image, dir := fileOf(t, ""), t.TempDir()
	const script = `truncate -s "$1" "$2" && mkfs.ext4 -q -m 0 "$2" && mount -o loop "$2" "$3"`
	if output, err := exec.Command("sh", "-c", script, "sh", fmt.Sprint(int64(size)), image, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Cleanup(func() { must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return dir
}

func TestTheWatchdogFreezesAWriterBeforeTheDiskFillsAsRoot(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		disk := smallDisk(t, api.GiB)
		fh = ownDaemonIn(t, disk, "FUMEHOOD_DISK_RESERVE=850m").on(fh.tier)
		writer, idle := fh.create(), fh.create()

		frozen := writer.attempt("head -c 2G /dev/zero > big")
		equal(t, frozen.ExitCode, api.ExitFailed)
		denied(t, frozen, api.DeniedDisk, "disk-reserve", "fumehood resume")
		status := writer.status()
		equal(t, status.State, api.Paused)
		mentions(t, status.Reason, "disk")
		equal(t, idle.sh("echo room > f; cat f"), "room")
	})
}

func TestReservingSpaceCannotOutrunTheWatchdogAsRoot(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := ownDaemonIn(t, smallDisk(t, api.GiB), "FUMEHOOD_DISK_RESERVE=500m").on(fh.tier).create()
		b.sh("fallocate -l 300M fits")
		denied(t, b.attempt("fallocate -l 300M too-much"), api.DeniedDisk, "fallocate", "disk-reserve")
		equal(t, b.status().State, api.Running)
	})
}

func TestAFrozenUploadSaysWhyAsRoot(t *testing.T) {
	t.Parallel()
	b := ownDaemonIn(t, smallDisk(t, api.GiB), "FUMEHOOD_DISK_RESERVE=850m").create()
	got := b.try("cp", hugeFile(t, 900*api.MiB).Name(), b.id+":big")
	mentions(t, got.Stderr, "nearly full", "fumehood resume")
}

func TestKeptOutputStaysWithinASmallMemoryLimit(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).create("--memory", "24m")
	for range 20 {
		job := b.background("head -c 3M /dev/zero; exec " + forever)
		eventually(t, "the job has written it all", func() bool { return b.job(job).OutputBytes == 3<<20 })
	}
	for range 4 {
		equal(t, len(b.ok(b.script("head -c 5M /dev/zero")...)), 5<<20)
	}
}
