package e2e

import (
	"archive/tar"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// appImage has a little of everything that an image can ask for.
func appImage(t *testing.T) v1.Image {
	t.Helper()
	return imageOf(t,
		v1.Config{User: "app", WorkingDir: "/srv", Env: []string{"GREETING=hello"}, Cmd: []string{"sh", "-c", "echo $GREETING $(id -un) $HOME $PWD"}},
		busyboxRoot(t,
			file("etc/passwd", "root:x:0:0::/root:/bin/sh\napp:x:500:600::/home/app:/bin/sh\n"),
			link(tar.TypeSymlink, "etc/resolv.conf", "/run/resolver"),
			folder("srv").ownedBy(500, 600), file("data/deleted", ""), file("data/emptied/old", ""),
			file("data/one", "linked").ownedBy(7, 8), link(tar.TypeLink, "data/two", "data/one").ownedBy(7, 8),
		),
		tarOf(t, file("data/.wh.deleted", ""), file("data/emptied/.wh..wh..opq", ""), file("data/emptied/new", "")),
	)
}

func TestAnImageIsHonouredHoweverItArrives(t *testing.T) {
	t.Parallel()
	for way, add := range map[string]func(*testing.T, cli, string) (ref string){
		"docker save": func(t *testing.T, fh cli, ref string) string {
			fh.ok("image", "import", dockerSave(t, ref, appImage(t)))
			return ref
		},
		"OCI archive": func(t *testing.T, fh cli, ref string) string {
			fh.ok("image", "import", ociArchive(t, appImage(t)), ref)
			return ref
		},
		"pull": func(t *testing.T, _ cli, ref string) string {
			ref = newRegistry(t) + "/" + ref
			must(t, crane.Push(appImage(t), ref))
			return ref
		},
	} {
		t.Run(way, func(t *testing.T) {
			onBothTiers(t, func(t *testing.T, fh cli) {
				ref := add(t, fh, unique()+":1")
				equal(t, fh.line(fh.run("--image", ref)...), "hello app /home/app /srv")
				mentions(t, fh.ok("image", "ls"), ref)

				b := fh.create("--image", ref)
				fh.ok("image", "rm", ref) // the sandbox keeps it
				equal(t, b.sh("cd /data; echo * emptied/*"), "emptied one two emptied/new")
				equal(t, b.sh("test /data/one -ef /data/two; touch new; stat -c %u:%g /data/two new /bin/busybox /etc /etc/hosts"), "7:8\n500:600\n0:0\n0:0\n0:0")
				equal(t, b.sh("id -u; touch /data/mine", "--user", "root"), "0")
				mentions(t, b.sh("cat /etc/resolv.conf"), "nameserver")
			})
		})
	}
}

func TestARootTarballRunsAsUnderDocker(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		ref := unique()
		fh.ok("image", "import", fileOf(t, busyboxRoot(t)), ref)
		fh.refuses(fh.run("--image", ref), "no command")
		b := fh.create("--image", ref)
		equal(t, b.sh("echo $(id -u) $PWD $(hostname) $(cat /etc/hostname)"), "0 / sandbox sandbox")

		b.sh("touch /mine")
		upper := filepath.Join(fh.home, "sandboxes", b.id, "root", "upper")
		writes, err := filepath.Glob(upper + "/*")
		must(t, err)
		equal(t, writes, []string{upper + "/mine"})

		b.background("echo served | nc -l -p 80")
		eventually(t, "localhost answers", func() bool { return b.attempt("nc localhost 80").Stdout == "served\n" })
	})
}

func TestAPulledImageNeedsItsRegistryOnlyForANewVersion(t *testing.T) {
	t.Parallel()
	fh, ref := shared.cli(t), newRegistry(t)+"/app:1"
	publish := func(version string) {
		must(t, crane.Push(imageOf(t, v1.Config{Cmd: []string{"cat", "/version"}}, busyboxRoot(t), tarOf(t, file("version", version))), ref))
	}
	publish("old")
	equal(t, fh.ok("run", "--image", ref), "old")
	publish("new")
	equal(t, fh.ok("run", "--image", ref), "old")
	fh.ok("image", "pull", ref)
	equal(t, fh.ok("run", "--image", ref), "new")
}
