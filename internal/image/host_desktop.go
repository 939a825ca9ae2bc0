package image

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// desktopParts are what a desktop takes from its image.
var desktopParts = []struct {
	name     string
	programs string // any one, on the host image's PATH
	files    string // or any one that matches
	packages string
}{
	{name: "X server", programs: "Xtigervnc Xvnc", packages: "tigervnc-standalone-server"},
	{name: "window manager", programs: "openbox", packages: "openbox"},
	{name: "browser", programs: "chromium chromium-browser google-chrome", packages: "chromium"},
	{name: "message bus", programs: "dbus-daemon", packages: "dbus-daemon"},
	{name: "accessibility", files: "/usr/libexec/at-spi2-registryd /usr/lib*/at-spi2*/at-spi2-registryd /usr/lib*/at-spi2-registryd", packages: "at-spi2-core"},
	{name: "CJK font", files: "/usr/share/fonts/*/*/*CJK* /usr/share/fonts/*/*CJK* /usr/share/fonts/*/wqy/*", packages: "fonts-noto-cjk"},
	{name: "emoji font", files: "/usr/share/fonts/*/*/*Emoji* /usr/share/fonts/*/*Emoji*", packages: "fonts-noto-color-emoji"},
}

// HostDesktop says which parts of a desktop the host image has.
func (l *Library) HostDesktop() []api.Gate { return l.host.desktop() }

func (h *hostImage) desktop() (gates []api.Gate) {
	for _, part := range desktopParts {
		patterns := strings.Fields(part.files)
		for program := range strings.FieldsSeq(part.programs) {
			for _, folder := range append(filepath.SplitList(hostPath), "/snap/bin") {
				patterns = append(patterns, folder+"/"+program)
			}
		}
		gates = append(gates, h.findPart(part.name, patterns, part.packages))
	}
	return gates
}

func (h *hostImage) findPart(name string, patterns []string, packages string) api.Gate {
	const elsewhere = "install it beneath /usr from a package (on Ubuntu, Debian's or a PPA's), or use an image that has it"
	lack := &api.Lack{Cause: "it is not installed", Fix: "sudo apt-get install --no-install-recommends " + packages}
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(h.onMachine(pattern))
		for _, match := range matches {
			target, err := filepath.EvalSymlinks(match)
			path := filepath.Join("/", strings.TrimPrefix(match, h.machine))
			switch {
			case err != nil:
			case filepath.Base(target) == "snap" || startsSnap(target):
				lack = &api.Lack{Cause: path + " is a snap, which cannot run in a sandbox", Fix: elsewhere}
			case !strings.HasPrefix(target, h.onMachine("usr")+"/"):
				lack = &api.Lack{Cause: path + " leads out of /usr, which is all that the host image shows", Fix: elsewhere}
			default:
				return api.Gate{Name: name, Detail: path}
			}
		}
	}
	return api.Gate{Name: name, Lack: lack}
}

// startsSnap recognises the script that Ubuntu installs in a program's place.
func startsSnap(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, 8<<10))
	return bytes.HasPrefix(head, []byte("#!")) && bytes.Contains(head, []byte("/snap/bin/"))
}
