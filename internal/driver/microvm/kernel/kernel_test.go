package kernel

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/ulikunitz/xz"

	"github.com/fumehood/fumehood/api"
)

func TestAPackageWithNoKernelIsRefused(t *testing.T) {
	root := t.TempDir()
	for name, text := range map[string]string{
		"DEBIAN/control": "Package: other\nVersion: 1\nArchitecture: all\nDescription: none\n", "boot/vmlinuz-1": "not for x86",
	} {
		if err := errors.Join(os.MkdirAll(filepath.Dir(root+"/"+name), 0o755), os.WriteFile(root+"/"+name, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	deb, dir := filepath.Join(t.TempDir(), "other.deb"), t.TempDir()
	if output, err := exec.Command("dpkg-deb", "--build", root, deb).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	if err := Prepare(t.Context(), deb, dir); !errors.Is(err, api.Invalid) {
		t.Errorf("preparing it gave %v", err)
	}
	if _, err := Open(dir); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("opening what is left gave %v", err)
	}
}

func TestACompressedModuleLosesItsSignature(t *testing.T) {
	var file bytes.Buffer
	writer, _ := xz.NewWriter(&file)
	_, err := writer.Write([]byte("code" + "signature" + "\x00\x00\x02\x00\x00\x00\x00\x00\x00\x00\x00\x09~Module signature appended~\n"))
	if err = errors.Join(err, writer.Close()); err != nil {
		t.Fatal(err)
	}
	if module, err := plainModule(file.Bytes()); string(module) != "code" || err != nil {
		t.Errorf("got %q, %v", module, err)
	}
}
