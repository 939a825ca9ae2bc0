package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// travels takes snapshots from one daemon to another through a remote.
func travels(t *testing.T, from, to cli, place string) {
	t.Helper()
	transfer := func(fh cli, args ...string) api.Transferred {
		t.Helper()
		return decode[api.Transferred](t, fh.ok(words("snapshots --json", args...)...))
	}
	b := from.create("--mount", folderOf(t, map[string]string{"kept": "of the source\n", "deleted": ""})+":/project:cow")
	b.write("/tmp/large", noise(9*api.MiB))
	b.sh("cd /project; rm deleted; for i in $(seq 100); do echo $i >file$i; done; ln -s kept link; chmod 751 file1")
	const look = "cd /project; cat link file*; ls; stat -c '%a %u %Y' file1; sha256sum /tmp/large"
	want := b.sh(look)
	from.ok("snapshot", b.id, "--name", "first")

	sent := from.try("snapshots", "push", "first", place)
	equal(t, sent.Stdout, "first\n")
	mentions(t, sent.Stderr, "tied to this machine")
	equal(t, transfer(from, "push", "first", place).Objects, 0)
	fetched := to.try("snapshots", "pull", place, "first")
	mentions(t, fetched.Stderr, "tied to this machine")
	pulled, err := to.client.Snapshot(t.Context(), strings.TrimSpace(fetched.Stdout))
	must(t, err)
	equal(t, []any{pulled.Name, pulled.Sandbox, pulled.Kind, len(pulled.Warnings)}, []any{"first", "", api.FilesOnly, 1})
	equal(t, to.create("--image", "snapshot:first").sh(look), want)

	b.sh("echo changed >/project/file7")
	from.ok("snapshot", b.id, "--name", "later")
	from.refuses(words("snapshots push later", place, "--name", "first"), `another snapshot named "first"`)
	for _, moved := range []api.Transferred{transfer(from, "push", "later", place, "--name", "second"), transfer(to, "pull", place, "second")} {
		if moved.Objects == 0 || moved.Bytes > 32*api.KiB {
			t.Errorf("one changed file moved %+v", moved)
		}
	}
	equal(t, to.ok(to.run("--image", "snapshot:second", "--", "cat", "/project/file7")...), "changed\n")

	mentions(t, to.ok("snapshots", "remote", place), "first", "second")
	to.refuses(words("snapshots pull", place, "first"), "already")
	to.refuses(words("snapshots pull", place, "third"), `no snapshot "third"`)
}

func TestASnapshotTravelsThroughAFolder(t *testing.T) {
	t.Parallel()
	const passphrase = "correct horse"
	place, from, to := filepath.Join(t.TempDir(), "remote"), ownDaemon(t), ownDaemon(t).on(api.GVisor)
	from.ok("ls") // so that the daemons do not start with the passphrase in their environment
	to.ok("ls")
	travels(t, from.with("FUMEHOOD_PASSPHRASE="+passphrase), to.with("FUMEHOOD_PASSPHRASE="+passphrase), place)

	to.refuses(words("snapshots remote", place), "encrypted", "--passphrase-file")
	to.refuses(words("snapshots remote", place, "--passphrase-file", fileOf(t, "wrong")), "passphrase is wrong")
	to.refuses(words("snapshots remote", place, "--passphrase-file", fileOf(t, "\n")), "must hold a passphrase")
	mentions(t, to.ok("snapshots", "remote", strings.TrimPrefix(place, "/"), "--passphrase-file", fileOf(t, passphrase+"\n")), "second")
	from.refuses(words("snapshots push first", filepath.Join(from.home, "remote")), "state directory")
	kept, err := filepath.Glob(from.home + "/*.*")
	must(t, err)
	for _, path := range kept {
		if strings.Contains(from.read(filepath.Base(path)), passphrase) {
			t.Errorf("%s has the passphrase", path)
		}
	}
}

func TestAPullThatFailsAddsNoSnapshot(t *testing.T) {
	t.Parallel()
	const ref = "travelling:1"
	place, from, to := t.TempDir(), ownDaemon(t), ownDaemon(t, "FUMEHOOD_TENANT_DISK=2M")
	// A registry of the test's own has the name, so that a pull of it goes nowhere else.
	name, rootfs := newRegistry(t)+"/"+ref, dockerSave(t, ref, appImage(t))
	from.ok("image", "import", rootfs, name)
	b := from.create("--image", name)
	b.write("/srv/note", "hello")
	from.ok("snapshot", b.id, "--name", "small")
	b.write("/srv/large", noise(5*api.MiB))
	from.ok("snapshot", b.id, "--name", "large")
	from.ok("snapshots", "push", "small", place)
	packs, err := filepath.Glob(place + "/packs/*")
	must(t, err)

	pull := words("snapshots pull", place, "small")
	to.refuses(pull, "image, which does not travel")
	to.ok("image", "import", fileOf(t, busyboxRoot(t)), name)
	to.refuses(pull, "digest", "import the same one")
	to.ok("image", "import", rootfs, name)
	must(t, os.WriteFile(packs[0], []byte(noise(api.Size(len(contentOf(t, packs[0]))))), 0o600))
	to.refuses(pull, packs[0]+" is damaged")
	must(t, os.Remove(packs[0]))
	from.ok("snapshots", "push", "large", place)
	to.refuses(words("snapshots pull", place, "large"), "may take")
	equal(t, to.line("snapshots", "--json"), "[]")

	to.ok("snapshots", "gc")
	from.ok("snapshots", "push", "small", place)
	to.ok(pull...)
	equal(t, to.ok(to.run("--image", "snapshot:small", "--", "cat", "/srv/note")...), "hello")
}
