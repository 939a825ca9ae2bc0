package e2e

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestOddNamesRoundTrip(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		names := []string{"-rf", "two\nlines", "日本 #%+.txt"}
		for _, name := range names {
			b.piping(name).ok("files", b.id, "write", "--", name)
			equal(t, b.ok("files", b.id, "read", "--", name), name)
			equal(t, b.ok("exec", b.id, "--", "cat", "./"+name), name)
		}
		var listed []string
		for _, entry := range decode[[]api.FileInfo](t, b.ok("files", b.id, "ls", "--json")) {
			listed = append(listed, entry.Name)
		}
		equal(t, listed, names)

		out := t.TempDir()
		b.ok("cp", b.id+":/workspace/.", out)
		for _, name := range names {
			equal(t, contentOf(t, filepath.Join(out, name)), name)
			b.ok("files", b.id, "mv", "--", name, name+"~")
			b.ok("files", b.id, "rm", "--", name+"~")
		}
		equal(t, b.sh("ls -A"), "")
	})
}

func TestUploadsKeepTheirHash(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		for _, size := range []api.Size{0, 20 * api.KiB, 9 * api.MiB} {
			content := noise(size)
			b.write("f", content)
			equal(t, b.sh("sha256sum < f"), fmt.Sprintf("%x  -", sha256.Sum256([]byte(content))))
			sameBytes(t, b.ok("files", b.id, "read", "f"), content)
		}
	})
}

// hugeFile is sparse, so that it costs little, with each stretch numbered.
func hugeFile(t *testing.T, size api.Size) *os.File {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "huge"))
	must(t, err)
	t.Cleanup(func() { _ = file.Close() })
	for at := api.Size(0); at < size; at += api.MiB + 1 {
		_, err := file.WriteAt(fmt.Append(nil, int64(at)), int64(at))
		must(t, err)
	}
	must(t, file.Truncate(int64(size)))
	return file
}

func TestAHugeUploadTakesFlatMemoryAsRoot(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		peak := func() api.Size {
			kib, err := strconv.Atoi(fh.process(t).status("VmHWM"))
			must(t, err)
			return api.Size(kib) * api.KiB
		}
		b := fh.create("--memory", "256m") // a guest that held on to the file would be killed
		huge, before := hugeFile(t, 2*api.GiB), peak()
		upload := fh.command(t.Context(), "files", b.id, "write", "huge")
		upload.Stdin, upload.Stderr = huge, t.Output()
		must(t, upload.Run())

		want, err := exec.Command("openssl", "dgst", "-sha256", "-r", huge.Name()).Output()
		must(t, err)
		equal(t, strings.Fields(b.sh("openssl dgst -sha256 -r huge"))[0], strings.Fields(string(want))[0])
		if grown := peak() - before; grown > 128*api.MiB {
			t.Errorf("the daemon grew by %s", grown)
		}
	})
}

func TestACutUploadLeavesTheOldFile(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.sh("echo old > f")
		half, conn := noise(2*api.MiB), b.dial()
		_, err := fmt.Fprintf(conn, "PUT /v1/sandboxes/%s/files?path=f HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", b.id, 2*len(half), half)
		must(t, errors.Join(err, conn.Close()))
		eventually(t, "the write has failed", func() bool {
			steps, err := b.Timeline(t.Context())
			return err == nil && len(steps) == 2 && steps[1].Error != nil
		})
		eventually(t, "nothing of it is left", func() bool { return b.sh("ls -A") == "f" })
		equal(t, b.http(http.MethodGet, "/v1/sandboxes/"+b.id+"/files?path=f", ""), response{http.StatusOK, "old\n"})
	})
}

func TestBrokenLinksAreListedAsLinks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.sh("ln -s nowhere dangling; ln -s loop loop; touch plain")
		entries, err := b.Files().List(t.Context(), "/workspace")
		must(t, err)
		var got []string
		for _, entry := range entries {
			got = append(got, fmt.Sprint(entry.Name, " ", entry.Type, " ", entry.Target))
		}
		equal(t, got, []string{"dangling symlink nowhere", "loop symlink loop", "plain file "})
	})
}

func TestFileCallsAndCommandsAreOneUser(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		_, err := b.Files().Write(t.Context(), "bin/hi", strings.NewReader("#!/bin/sh\necho hi\n"))
		must(t, err)
		equal(t, b.sh("chmod +x bin/hi; touch bin/other; bin/hi"), "hi")

		_, err = b.Files().Read(t.Context(), "/etc/shadow")
		failsWith(t, err, api.Forbidden, "/etc/shadow")
		mentions(t, b.ok("files", b.id, "read", "/etc/shadow", "--user", "root"), "root:")
	})
}

// describeTree lists each entry's name, mode and content or target.
func describeTree(t *testing.T, dir string) (lines []string) {
	t.Helper()
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		must(t, err)
		content, _ := os.Readlink(filepath.Join(dir, name))
		if info.Mode().IsRegular() {
			content = fmt.Sprint(contentOf(t, filepath.Join(dir, name)), info.ModTime().Unix())
		}
		lines = append(lines, fmt.Sprint(name, " ", info.Mode(), " ", content))
		return nil
	}))
	return lines
}

func TestTreesAreCopiedInAcrossAndOut(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		source := folderOf(t, map[string]string{"run": "#!/bin/sh\necho ran\n", "a/b/deep": "deep"})
		must(t, errors.Join(
			os.Chmod(source+"/run", 0o750), os.Mkdir(source+"/empty", 0o700),
			os.Symlink("a/b/deep", source+"/soft"), os.Link(source+"/run", source+"/hard"),
		))
		other, copied := b.on(api.Native).create(), filepath.Join(t.TempDir(), "copy")
		b.ok("cp", source, b.id+":tree")
		equal(t, b.sh("tree/run; stat -c '%U %h' tree/hard"), "ran\nuser 2")
		b.ok("cp", b.id+":tree", other.id+":/tmp")
		b.ok("cp", other.id+":/tmp/tree", copied)
		equal(t, describeTree(t, copied), describeTree(t, source))

		b.sh("ln -s /etc/passwd tree/outside")
		b.refuses([]string{"cp", b.id + ":tree", copied + "2"}, "outside", "--outside-links")
		_, err := os.Lstat(copied + "2")
		equal(t, errors.Is(err, fs.ErrNotExist), true)
	})
}

func TestAWatchReportsChanges(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		script := []struct{ after, run string }{
			{"ready /workspace", "mkdir sub"},
			{"created /workspace/sub", "touch sub/f"},
			{"created /workspace/sub/f", "echo more >> sub/f"},
			{"modified /workspace/sub/f", "rm sub/f"},
			{"deleted /workspace/sub/f", "true"},
		}
		watch := b.start("files", b.id, "watch", "-r")
		for _, step := range script {
			eventually(t, "the watch reports "+step.after, func() bool {
				lines := strings.Split(watch.stdout.String(), "\n")
				return slices.ContainsFunc(lines, func(line string) bool { return slices.Equal(strings.Fields(line), strings.Fields(step.after)) })
			})
			b.sh(step.run)
		}
	})
}
