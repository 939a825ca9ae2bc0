package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestADiskLimitIsRefusedRootless(t *testing.T) {
	onBothTiers(t, func(_ *testing.T, fh cli) { fh.refuses(fh.run(words("--disk 64m -- true")...), "--disk", "root") })
}

func TestAWriteToUsrIsExplainedRootless(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		denied(t, b.attempt("sudo touch /usr/local/bin/new"), api.DeniedFile, "/usr", "rootless", "--image")
	})
}

func TestAWarningIsGivenOnceUnprivileged(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	first := fh.try("run", "--", "id", "-un")
	equal(t, []any{first.Code, first.Stdout}, []any{0, "user\n"})
	mentions(t, first.Stderr, "warning: memory is not limited", "fumehood doctor")
	equal(t, fh.try("run", "--", "id", "-un"), reply{Stdout: "user\n"})

	mentions(t, strings.Join(fh.create().status().Warnings, "\n"), "memory is not limited")
	mentions(t, fh.ok("doctor"), "native: works", "lacks  memory limit", "subuid")
	equal(t, fh.http("GET", "/healthz", "").Status, 200)
}

func TestPauseKeepsProcessesUnprivileged(t *testing.T) {
	t.Parallel()
	testPause(t, shared.cli(t).create())
}

func TestFilesAndMountsWorkUnprivileged(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	b := shared.cli(t).create("--mount", dir+":/out:rw")
	b.write("f", "kept")
	b.ok("stop", b.id)
	b.ok("start", b.id)
	b.sh("cp f /out")
	var stat syscall.Stat_t
	must(t, syscall.Stat(dir+"/f", &stat))
	equal(t, []any{contentOf(t, dir+"/f"), int(stat.Uid)}, []any{"kept", os.Getuid()})
	denied(t, b.attempt("unshare --user true"), api.DeniedSyscall, "unshare")
}

func TestWhatCannotBeEnforcedIsRefusedByNameUnprivileged(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	for flags, names := range map[string][]string{
		"--memory 256m": {"--memory"},
		"--cpus 1":      {"--cpus"},
		"--pids 100":    {"--pids"},
		"--user root":   {"root", "subuid"},
		"--tier gvisor": {"gvisor", "subuid"},
	} {
		fh.refuses(words("run "+flags+" -- true"), names...)
	}
	sudo := fh.try("run", "--", "sudo", "true")
	equal(t, sudo.Code, 1)
	mentions(t, sudo.Stderr, "sudo", "subuid")
}

func TestOnlyImagesOfOneOwnerWorkUnprivileged(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	fh.refuses([]string{"image", "import", fileOf(t, busyboxRoot(t, file("theirs", "").ownedBy(7, 8))), "mixed"}, "theirs", "subuid")
	fh.ok("image", "import", fileOf(t, busyboxRoot(t)), "plain")
	equal(t, fh.line("run", "--image", "plain", "--", "id", "-u"), "0")
}

func TestAMountBeneathUsrUncoversNothingUnprivileged(t *testing.T) {
	t.Parallel()
	equal(t, contentOf(t, "/usr/local/src/private"), "")
	equal(t, shared.cli(t).create().sh("ls -A /usr/local/src"), "")
}
