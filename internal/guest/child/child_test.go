package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestCause(t *testing.T) {
	for script, want := range map[string]string{
		`true`: "exit status 0",
		`seq 100000; echo no display >&2; exit 3`:    "exit status 3; no display",
		`printf '(EE) no screens(EE)\n(EE)\n'; exit`: "exit status 0; no screens",
		`sleep 600 & echo bye; kill -9 $$`:           "signal: killed; bye",
	} {
		p, err := Start(exec.Command("sh", "-c", script))
		if err != nil {
			t.Fatal(err)
		}
		<-p.Done()
		if got := p.Cause(); got != want || p.Succeeded() != strings.Contains(want, "status 0") {
			t.Errorf("%s: got %q and success %v, want %q", script, got, p.Succeeded(), want)
		}
		p.Stop()
	}
}

func TestStopEndsGrandchildren(t *testing.T) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	cmd := exec.Command("sh", "-c", "sleep 6000 &")
	cmd.Stdout = writer
	p, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	writer.Close()
	<-p.Done()
	p.Stop()
	if _, err := io.ReadAll(reader); err != nil { // it ends with the pipe's last holder
		t.Fatal(err)
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	for name, script := range map[string]string{
		"snap":    "#!/bin/sh\n",
		"wrapper": "#!/bin/sh\nexec /snap/bin/chromium \"$@\"\n",
		"real":    "#!/bin/sh\n# We do not exec /snap/bin/chromium.\nexec /usr/lib/chromium/chromium\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink("snap", filepath.Join(dir, "link")); err != nil {
		t.Fatal(err)
	}
	if path, err := Find("absent", "link", "wrapper", "real"); err != nil || filepath.Base(path) != "real" {
		t.Errorf("got %q, %v; want the real one", path, err)
	}
	for name, want := range map[string]string{"absent": "has no absent", "link": "is a snap", "wrapper": "is a snap"} {
		if _, err := Find(name); !errors.Is(err, api.Unsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}
