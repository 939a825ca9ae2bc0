package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestRemoveTreeTakesAnyDepthAndFollowsNoLink(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	outside, top := t.TempDir(), filepath.Join(t.TempDir(), "top")
	must(os.WriteFile(filepath.Join(outside, "kept"), make([]byte, 8<<20), 0o600))
	must(os.Mkdir(top, 0o700))
	must(os.Symlink(outside, filepath.Join(top, "link")))
	if size := diskUsage(top); size >= 1<<20 {
		t.Errorf("a folder with a link takes %s", size)
	}
	dir, err := openFolder(unix.AT_FDCWD, top)
	must(err)
	for range 10 * maxDepth { // far past the longest path
		must(unix.Mkdirat(int(dir.Fd()), "deeper", 0o700))
		next, err := openFolder(int(dir.Fd()), "deeper")
		must(errors.Join(err, dir.Close()))
		dir = next
	}
	must(dir.Close())

	must(removeTree(top))
	if _, err := os.Lstat(top); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("it is still there: %v", err)
	}
	_, err = os.Stat(filepath.Join(outside, "kept"))
	must(err)
}
