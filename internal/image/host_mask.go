package image

import (
	"archive/tar"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/store"
)

const nobody = 65534

// unshared are the parts of /usr that hold settings and data, not programs.
var unshared = []string{"etc", "local/etc", "local/var", "local/src"}

// fillMask writes the layer that goes over the machine's /usr.
func (h *hostImage) fillMask(draft *store.Draft) error {
	if err := h.mirrorFolder(draft, "."); err != nil {
		return err
	}
	var hidden []string
	for _, name := range h.privateInUsr() {
		if slices.ContainsFunc(hidden, func(above string) bool { return strings.HasPrefix(name, above+"/") }) {
			continue
		}
		if err := h.mirrorFolder(draft, path.Dir(name)); err != nil {
			return err
		}
		if err := draft.Hide(name); err != nil {
			return err
		}
		hidden = append(hidden, name)
	}
	return nil
}

// privateInUsr returns the sorted names to hide, relative to /usr.
func (h *hostImage) privateInUsr() []string {
	usr, err := filepath.EvalSymlinks(h.onMachine("usr"))
	if err != nil {
		return nil
	}
	private := append(h.homes(), h.stateDir)
	var names []string
	for _, name := range unshared {
		private = append(private, filepath.Join(usr, name))
		// Hidden even before it exists, since a sandbox sees /usr change.
		if dir := filepath.Join(usr, path.Dir(name)); isRealFolder(dir) {
			names = append(names, name)
		}
	}
	for _, dir := range private {
		resolved, _ := filepath.EvalSymlinks(dir)
		if name, ok := strings.CutPrefix(resolved, usr+"/"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isRealFolder(name string) bool {
	info, err := os.Lstat(name)
	return err == nil && info.IsDir()
}

// homes returns the homes of the machine's people. Those of system accounts
// are places such as /usr/sbin.
func (h *hostImage) homes() []string {
	homes := []string{h.onMachine("home"), h.onMachine("root"), os.Getenv("HOME")}
	passwd, _ := os.ReadFile(h.onMachine("etc/passwd"))
	for line := range strings.Lines(string(passwd)) {
		if fields := strings.Split(line, ":"); len(fields) >= 7 {
			if uid, err := strconv.Atoi(fields[2]); err == nil && (uid == 0 || uid >= hostUserID) && uid != nobody {
				homes = append(homes, h.onMachine(fields[5]))
			}
		}
	}
	return homes
}

// mirrorFolder gives the mask a folder of /usr and those above it. The top
// layer decides a folder's mode and owner, so they must be the machine's.
func (h *hostImage) mirrorFolder(draft *store.Draft, name string) error {
	if name != "." {
		if err := h.mirrorFolder(draft, path.Dir(name)); err != nil {
			return err
		}
	}
	info, err := os.Stat(h.onMachine(path.Join("usr", name)))
	if err != nil {
		return err
	}
	stat := info.Sys().(*syscall.Stat_t)
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: int64(stat.Mode & 0o7777), ModTime: info.ModTime()}
	if h.privilege != store.SingleID {
		header.Uid, header.Gid = sandboxID(stat.Uid), sandboxID(stat.Gid)
	}
	return draft.Add(header, nil)
}

func sandboxID(id uint32) int {
	if id >= account.IDs {
		return nobody
	}
	return int(id)
}
