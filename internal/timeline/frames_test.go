package timeline

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestFramesAreKeptOnceAndUnderTheLimit(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "frames")
	frames := &Frames{Dir: dir, Limit: 30 * api.KiB}
	picture := func(fill byte) []byte { return bytes.Repeat([]byte{fill}, 10<<10) }
	keep := func(fill byte) string {
		id, err := frames.Keep(picture(fill), api.FormatPNG)
		if err != nil {
			t.Fatal(err)
		}
		return id
	}
	kept := func(id string, fill byte) bool {
		got, err := frames.Read(id)
		if err != nil && !errors.Is(err, api.NotFound) {
			t.Fatal(err)
		}
		return err == nil && bytes.Equal(got.Data, picture(fill))
	}

	a, b, c := keep('a'), keep('b'), keep('c')
	if again := keep('a'); again != a || frames.Size() != 30*api.KiB {
		t.Fatalf("a repeated frame became %q after %q, and they take %s", again, a, frames.Size())
	}
	d := keep('d')
	if !kept(a, 'a') || kept(b, 'b') || !kept(c, 'c') || !kept(d, 'd') {
		t.Error("the frame that was shown longest ago is not the one that went")
	}

	if err := os.Truncate(filepath.Join(dir, d), 100); err != nil {
		t.Fatal(err)
	}
	frames = &Frames{Dir: dir, Limit: 30 * api.KiB}
	if kept(d, 'd') || !kept(keep('d'), 'd') || frames.Size() != 30*api.KiB {
		t.Errorf("a frame that was cut short is served, or not mended; they take %s", frames.Size())
	}
	if id, err := frames.Keep(make([]byte, 31<<10), api.FormatPNG); id != "" || err != nil || !kept(a, 'a') {
		t.Errorf("a frame past the limit gave %q, %v", id, err)
	}
	if kept("../frames/"+a, 'a') {
		t.Error("an id is taken as a path")
	}
}
