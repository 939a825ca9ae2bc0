package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAReadOnlyMountCannotBeChanged(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir := folderOf(t, map[string]string{"sub/f": "host's"})
		b := fh.create("--mount", dir+":/data", "--mount", dir+"/sub/f:/etc/one:ro")
		equal(t, b.sh("cat /data/sub/f /etc/one"), "host'shost's")
		for _, script := range []string{"touch /data/new", "sudo rm /data/sub/f", "sudo tee /etc/one"} {
			mentions(t, b.attempt(script).Stderr, "Read-only file system")
		}
		equal(t, contentOf(t, dir+"/sub/f"), "host's")
	})
}

func TestNewFilesInAMountBelongToTheCaller(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir := folderOf(t, map[string]string{"old": "a"})
		mine := func(names ...string) {
			t.Helper()
			for _, name := range names {
				var stat syscall.Stat_t
				must(t, syscall.Lstat(filepath.Join(dir, name), &stat))
				equal(t, []any{name, int(stat.Uid), int(stat.Gid)}, []any{name, os.Getuid(), os.Getgid()})
			}
		}
		b := fh.create("--mount", dir+":/workspace:rw")
		b.sh("printf b >> old; mkdir made; echo new > made/f; chmod 777 . made")
		mine("old", "made", "made/f")
		equal(t, contentOf(t, dir+"/old"), "ab")

		b.sh("sudo mkdir roots; sudo touch roots/f")
		mine("roots", "roots/f")
		b.ok("files", b.id, "write", "uploaded", "--user", "root")
		mine("uploaded")
		fh.ok(fh.run("--mount", dir+":/workspace:rw", "--user", "root", "--", "touch", "run")...)
		mine("run")
	})
}

func TestAMountMayBeRelative(t *testing.T) {
	t.Parallel()
	call := shared.cli(t).prepare("run", "--mount", ".:/workspace", "--", "cat", "f")
	call.Dir = folderOf(t, map[string]string{"f": "here"})
	equal(t, call.begin().wait(), reply{Stdout: "here"})
}

func TestAReadOnlyRootLeavesTmpfsWritable(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		b := fh.create("--read-only", "--tmpfs", "/scratch:1m")
		for _, script := range []string{"touch f", "sudo touch /etc/f", "sudo touch /usr/f"} {
			mentions(t, b.attempt(script).Stderr, "Read-only file system")
		}
		equal(t, b.sh("echo fits > /scratch/f; cat /scratch/f"), "fits")
		mentions(t, b.attempt("head -c 2M /dev/zero > /scratch/big").Stderr, "No space left")
	})
}

func ownerOf(t *testing.T, path string) int {
	t.Helper()
	var stat syscall.Stat_t
	must(t, syscall.Lstat(path, &stat))
	return int(stat.Uid)
}

func TestAChownInsideCannotTakeAMountFromItsOwner(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir := folderOf(t, map[string]string{"f": ""})
		fh.ok(fh.run("--mount", dir+":/m:rw", "--", "sudo", "chown", "-R", "root:root", "/m")...)
		equal(t, []int{ownerOf(t, dir), ownerOf(t, dir+"/f")}, []int{os.Getuid(), os.Getuid()})
	})
}

func TestFilesAreHandedOverAfterTheKeepersDeath(t *testing.T) {
	t.Parallel()
	fh, dir := ownDaemon(t), folderOf(t, nil)
	b := fh.create("--mount", dir+":/m:rw")
	fh.start(b.script("sudo touch /m/f; echo made; " + forever)...).await("made")
	if ownerOf(t, dir+"/f") == os.Getuid() {
		t.Fatal("the file needs no handing over")
	}
	fh.keeper(t).kill()
	eventually(t, "the file is the caller's", func() bool { return ownerOf(t, dir+"/f") == os.Getuid() })
}

func TestASetuidProgramChangedThroughMmapLosesItsBit(t *testing.T) {
	t.Parallel()
	dir := folderOf(t, map[string]string{"changed": "program"})
	must(t, os.Chmod(dir+"/changed", 0o755|os.ModeSetuid))
	shared.cli(t).ok("run", "--mount", dir+":/m:rw", "--", "python3", "-c",
		"import mmap; f = open('/m/changed', 'r+b'); mmap.mmap(f.fileno(), 0)[:1] = b'P'")
	info, err := os.Stat(dir + "/changed")
	must(t, err)
	equal(t, []any{contentOf(t, dir+"/changed"), info.Mode()}, []any{"Program", os.FileMode(0o755)})
}
