package image

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/store"
)

const (
	hostUserID = 1000 // and its group's
	hostPath   = "/.fumehood/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin:/home/user/.local/bin"
)

// watched are the paths that change when the machine's programs do. The guest
// program is watched too, so a new release makes its layers anew.
var watched = []string{
	"etc/ld.so.cache", "etc/alternatives", "etc/ssl/certs", "etc/ssl/certs/ca-certificates.crt",
	"etc/passwd", "var/lib/dpkg/status", "var/cache/fontconfig", "usr", "usr/local",
}

// programs change when something is installed or removed.
var programs = []string{"etc/ld.so.cache", "var/lib/dpkg/status", "usr/bin", "usr/local/bin"}

// hostImage keeps the generated layers of [Host] in step with the machine.
type hostImage struct {
	machine   string // the machine's root folder
	stateDir  string
	guest     string
	privilege store.Privilege
	store     *store.Store

	mu       sync.Mutex
	root     Root // the latest; its layers are retained, and may not be built yet
	lastUsed time.Time
}

func newHostImage(machine string, config Config, layers *store.Store) *hostImage {
	h := &hostImage{machine: machine, stateDir: string(config.Home), guest: config.GuestProgram, privilege: config.Privilege, store: layers}
	h.refresh()
	return h
}

// current returns the image for the machine as it is now, after passing it to
// keep. It reports whether that left an older one unused.
func (h *hostImage) current(keep func(Root)) (root Root, garbage bool, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	garbage = h.refresh()
	err = h.store.Build(store.Recipe{ID: h.root.Layers[0], Unsynced: true}, h.fillRoot)
	if err == nil {
		err = h.store.Build(store.Recipe{ID: h.root.UsrMask, Unsynced: true}, h.fillMask)
	}
	if err != nil {
		return Root{}, garbage, fmt.Errorf("make the %s image: %w", Host, err)
	}
	h.lastUsed = time.Now().UTC()
	keep(h.root)
	return h.root.clone(), garbage, nil
}

// refresh moves on to new layers if the machine has changed.
func (h *hostImage) refresh() (garbage bool) {
	digest := h.fingerprint()
	if digest == h.root.Digest {
		return false
	}
	old := h.root
	h.root = Root{
		Ref:      Host,
		Digest:   digest,
		Layers:   []string{store.ID(Host, digest)},
		UsrMask:  store.ID(Host, digest, "mask"),
		Programs: h.stamp(programs),
		User:     "user",
		UID:      hostUserID,
		GID:      hostUserID,
		Workdir:  "/workspace",
		Env:      []string{"PATH=" + hostPath, "LANG=C.UTF-8"},
	}
	h.store.Retain(h.root.allLayers()...)
	return h.store.Release(old.allLayers()...)
}

func (h *hostImage) fingerprint() string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendln(nil, h.privilege, h.stateDir, identify(h.guest), h.stamp(watched))))
}

// stamp changes when any of these files of the machine does.
func (h *hostImage) stamp(names []string) string {
	sum := sha256.New()
	for _, name := range names {
		fmt.Fprintln(sum, identify(h.onMachine(name)))
	}
	return fmt.Sprintf("%.16x", sum.Sum(nil))
}

func identify(name string) [3]int64 {
	var stat unix.Stat_t
	_ = unix.Stat(name, &stat) // a missing file counts as zeroes
	return [3]int64{int64(stat.Ino), stat.Size, stat.Ctim.Nano()}
}

func (h *hostImage) describe() api.Image {
	h.mu.Lock()
	defer h.mu.Unlock()
	image := api.Image{Ref: Host, Digest: h.root.Digest, Size: h.store.Size(h.root.allLayers()...), Layers: 1, LastUsedAt: h.lastUsed}
	image.AddedAt = time.Now().UTC() // until it is built
	if info, err := os.Stat(h.store.Path(h.root.Layers[0])); err == nil {
		image.AddedAt = info.ModTime().UTC()
	}
	return image
}

func (h *hostImage) onMachine(name string) string { return filepath.Join(h.machine, name) }
