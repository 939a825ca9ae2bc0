// Package kernel prepares a distribution's Linux for microVMs.
package kernel

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

const (
	format       = 1
	manifestName = "kernel.json"
	imageName    = "image"
	maxFile      = 256 << 20
)

// modules are all that a machine loads, each after those that it needs. A kernel
// that lacks one may have it built in.
var modules = []string{"virtio_ring", "virtio", "virtio_mmio", "virtio_console", "failover", "net_failover", "virtio_net", "fuse"}

// Kernel is a prepared one.
type Kernel struct {
	Format  int      `json:"format"`
	Release string   `json:"release"`
	Digest  string   `json:"digest"`  // of its image
	Modules []string `json:"modules"` // files beside it
	dir     string
}

// Image is the path of what boots.
func (k *Kernel) Image() string { return filepath.Join(k.dir, imageName) }

// Open reads what [Prepare] made in dir. It fails with [fs.ErrNotExist] if there is nothing.
func Open(dir string) (*Kernel, error) {
	text, err := os.ReadFile(filepath.Join(dir, manifestName))
	if err != nil {
		return nil, err
	}
	k := &Kernel{dir: dir}
	if json.Unmarshal(text, k) != nil || k.Format != format {
		return nil, fmt.Errorf("%s is not one that this release reads", filepath.Join(dir, manifestName))
	}
	return k, nil
}

// Prepare fills dir, an empty folder, from a Debian package of a kernel and its modules.
func Prepare(ctx context.Context, deb, dir string) error {
	files, release, err := unpack(ctx, deb)
	if err != nil {
		return err
	}
	if files[imageName] == nil || !isBootImage(files[imageName]) {
		return api.Errorf(api.Invalid, "the package has no kernel for x86-64").WithHint("give the one that %s depends on", Package)
	}
	files[imageName] = uncompressed(files[imageName])
	digest := sha256.Sum256(files[imageName])
	k := Kernel{Format: format, Release: release, Digest: hex.EncodeToString(digest[:])}
	k.Modules = slices.DeleteFunc(slices.Clone(modules), func(name string) bool { return files[name] == nil })
	if files[manifestName], err = json.Marshal(k); err != nil {
		return err
	}
	for name, content := range files {
		if err := writeSynced(filepath.Join(dir, name), content); err != nil {
			return err
		}
	}
	return nil
}

// unpack returns the image and the modules, by the names that they get.
func unpack(ctx context.Context, deb string) (files map[string][]byte, release string, err error) {
	command := exec.CommandContext(ctx, "dpkg-deb", "--fsys-tarfile", deb)
	var complaint bytes.Buffer
	command.Stderr = &complaint
	output, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, "", api.Errorf(api.Unsupported, "cannot unpack a kernel's package: %v", err).WithHint("install dpkg")
	}
	files, release, err = pick(tar.NewReader(output))
	_, _ = io.Copy(io.Discard, output)
	if command.Wait() != nil {
		return nil, "", api.Errorf(api.Invalid, "that is no whole Debian package: %s", strings.ReplaceAll(strings.TrimSpace(complaint.String()), deb, "it"))
	}
	return files, release, err
}

func pick(archive *tar.Reader) (files map[string][]byte, release string, err error) {
	files = map[string][]byte{}
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files, release, nil
		}
		if err != nil {
			return nil, "", err
		}
		base := path.Base(header.Name)
		name, _, isModule := strings.Cut(base, ".ko")
		version, isImage := strings.CutPrefix(base, "vmlinuz-")
		if header.Typeflag != tar.TypeReg || (!isImage && (!isModule || !slices.Contains(modules, name))) {
			continue
		}
		content, err := readAtMost(archive)
		if isImage {
			files[imageName], release = content, version
		} else if err == nil {
			files[name], err = plainModule(content)
		}
		if err != nil {
			return nil, "", fmt.Errorf("read %s: %w", base, err)
		}
	}
}

func readAtMost(from io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(from, maxFile+1))
	if len(content) > maxFile {
		return nil, api.Errorf(api.TooLarge, "it is past the limit of %s", api.Size(maxFile))
	}
	return content, err
}

// writeSynced leaves the file readable by a sandbox's users. The folder keeps others out.
func writeSynced(name string, content []byte) error {
	const public fs.FileMode = 0o644
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, public)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Chmod(public), file.Sync(), file.Close())
}
