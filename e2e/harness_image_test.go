package e2e

import (
	"archive/tar"
	"bytes"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// entry is a member of a tar archive.
type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o755, Size: int64(len(content))}, content}
}

func folder(name string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755}}
}

func link(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}}
}

func (e entry) ownedBy(uid, gid int) entry { e.Uid, e.Gid = uid, gid; return e }

func tarOf(t *testing.T, entries ...entry) string {
	t.Helper()
	var archive strings.Builder
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		must(t, w.WriteHeader(&e.Header))
		_, err := io.WriteString(w, e.content)
		must(t, err)
	}
	must(t, w.Close())
	return archive.String()
}

// busyboxRoot is a tarball of a root with a shell, and the given entries.
func busyboxRoot(t *testing.T, more ...entry) string {
	t.Helper()
	path, err := exec.LookPath("busybox")
	must(t, err)
	entries := []entry{file("bin/busybox", contentOf(t, path))}
	for _, applet := range words("sh cat find hostname id ls nc stat touch") {
		entries = append(entries, link(tar.TypeSymlink, "bin/"+applet, "busybox"))
	}
	return tarOf(t, append(entries, more...)...)
}

func imageOf(t *testing.T, config v1.Config, layers ...string) v1.Image {
	t.Helper()
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: runtime.GOARCH, Config: config})
	must(t, err)
	for _, layer := range layers {
		image, err = mutate.AppendLayers(image, static.NewLayer([]byte(layer), types.DockerUncompressedLayer))
		must(t, err)
	}
	return image
}

// dockerSave returns the path of an archive as "docker save" writes it.
func dockerSave(t *testing.T, ref string, image v1.Image) string {
	t.Helper()
	tag, err := name.NewTag(ref)
	must(t, err)
	path := filepath.Join(t.TempDir(), "saved.tar")
	must(t, tarball.WriteToFile(path, tag, image))
	return path
}

// ociArchive returns the path of a tarball of an OCI layout.
func ociArchive(t *testing.T, image v1.Image) string {
	t.Helper()
	dir, err := layout.Write(t.TempDir(), empty.Index)
	must(t, err)
	must(t, dir.AppendImage(image))
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	must(t, w.AddFS(os.DirFS(string(dir))))
	must(t, w.Close())
	return fileOf(t, archive.String())
}

// newRegistry starts an empty registry on loopback, and returns its address.
func newRegistry(t *testing.T) string {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}
