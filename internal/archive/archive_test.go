//go:build unix

package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/fumehood/fumehood/api"
)

// scene moves to a fresh folder, and fills it by a script.
func scene(t *testing.T, script string) {
	t.Helper()
	t.Chdir(t.TempDir())
	if output, err := exec.Command("sh", "-ec", "umask 022\n"+script).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
}

// survey describes each entry of a tree in a line.
func survey(t *testing.T, top string, detail func(path string, info fs.FileInfo) string) []string {
	t.Helper()
	var lines []string
	err := filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			name, _ := filepath.Rel(top, path)
			lines = append(lines, name+detail(path, info))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return lines
}

func everything(path string, info fs.FileInfo) string {
	if target, err := os.Readlink(path); err == nil {
		return " -> " + target
	}
	content, _ := os.ReadFile(path)
	_, shared := inodeOf(info)
	return fmt.Sprintf(" %v %d %q %v", info.Mode(), info.ModTime().UnixNano(), content, shared)
}

func names(t *testing.T) string {
	t.Helper()
	return strings.Join(survey(t, ".", func(string, fs.FileInfo) string { return "" })[1:], " ")
}

func cp(source, destination string, options Options) error {
	options.Top = TopName(source)
	var packed bytes.Buffer
	if err := Pack(&packed, source, options.Top); err != nil {
		return err
	}
	return Unpack(&packed, destination, options)
}

func forge(t *testing.T, headers ...tar.Header) *bytes.Buffer {
	t.Helper()
	var packed bytes.Buffer
	writer := tar.NewWriter(&packed)
	for _, header := range headers {
		header.Mode |= 0o755
		if err := writer.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
		if _, err := writer.Write(make([]byte, header.Size)); err != nil {
			t.Fatal(err)
		}
	}
	if err := writer.Close(); err != nil {
		t.Fatal(err)
	}
	return &packed
}

func dir(name string) tar.Header  { return tar.Header{Typeflag: tar.TypeDir, Name: name} }
func file(name string) tar.Header { return tar.Header{Typeflag: tar.TypeReg, Name: name, Size: 3} }
func symlink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
}

func hardLink(name, target string) tar.Header {
	return tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
}

func TestRoundTrip(t *testing.T) {
	scene(t, `mkdir -p src/empty src/locked/deep; cd src
		echo 1 > '日本 #%+.txt'; echo 2 > ./-rf; echo 3 > 'new
line'; echo 4 > "$(printf '\377')"; : > nothing; seq 50000 > locked/deep/big
		ln locked/deep/big twin; ln -s ../../twin locked/deep/up; ln -s absent dangling; ln -s loop loop; ln -s /etc/passwd outside
		chmod 4751 ./-rf; chmod 1777 empty; chmod 500 locked; touch -d 2001-02-03T04:05:06.789 locked nothing`)
	want := survey(t, "src", everything)
	trusted := Options{Trusted: true, OutsideLinks: true}
	if err := cp("src", "dst", trusted); err != nil {
		t.Fatal(err)
	}
	if got := survey(t, "dst", everything); !slices.Equal(got, want) {
		t.Errorf("got\n%.200q\nwant\n%.200q", got, want)
	}
	if err := cp("src/.", "dst", trusted); err != nil || len(survey(t, "dst", everything)) != len(want) {
		t.Errorf("a second copy left %q, error %v", names(t), err)
	}
}

func TestPlacement(t *testing.T) {
	const before = "d d/f f old there"
	for _, c := range []struct {
		source, destination string
		added               string // or, after "!", part of the error
	}{
		{"f", "new", "new"},
		{"f", "old", ""},
		{"f", "there", "there/f"},
		{"f", "there/", "there/f"},
		{"d", "new", "new new/f"},
		{"d/", "new/", "new new/f"},
		{"d", "there", "there/d there/d/f"},
		{"d/.", "there", "there/f"},
		{"d/.", "new", "new new/f"},
		{"f", "new/", "!no such file"},
		{"f", "absent/new", "!no such file"},
		{"d", "absent/new", "!no such file"},
		{"d", "old", "!not a directory"},
		{"f/.", "there", "!not a directory"},
		{"absent", "there", "!no such file"},
		{"f", "/dev/null", "!cannot be replaced"},
		{"/dev/zero", "new", "!cannot be copied"},
	} {
		t.Run(c.source+" to "+c.destination, func(t *testing.T) {
			scene(t, "mkdir d there; echo new > d/f; echo new > f; echo old > old")
			err := cp(c.source, c.destination, Options{})
			want := strings.Fields(before)
			if complaint, fails := strings.CutPrefix(c.added, "!"); fails {
				if err == nil || !strings.Contains(err.Error(), complaint) {
					t.Errorf("error %v, want %q", err, complaint)
				}
			} else if want = append(want, strings.Fields(c.added)...); err != nil {
				t.Error(err)
			}
			slices.Sort(want)
			if got := names(t); got != strings.Join(want, " ") {
				t.Errorf("left %q, want %q", got, want)
			}
		})
	}
}

func TestRefusesAndLeavesNothing(t *testing.T) {
	for complaint, entries := range map[string][]tar.Header{
		`"../evil" lies outside`:          {file("../evil")},
		`"/evil" lies outside`:            {file("/evil")},
		`"top/../evil" lies outside`:      {file("top/../evil")},
		`"topmost" lies outside "top"`:    {file("topmost")},
		`"top/l" leads to "/etc"`:         {symlink("top/l", "/etc")},
		`"top/l" leads to "../keep"`:      {symlink("top/l", "../keep")},
		`"top/a/l" leads to "up/../keep"`: {symlink("top/a/up", ".."), symlink("top/a/l", "up/../keep")},
		`through the link`:                {symlink("top/self", "."), symlink("top/self/l", "../keep")},
		`hard link to "keep"`:             {hardLink("top/h", "keep")},
		`which is no file`:                {symlink("top/a/l", "../x"), hardLink("top/h", "top/a/l")},
		`is a directory`:                  {dir("top/a"), symlink("top/a", "b")},
		`longer than`:                     {file("top/" + strings.Repeat("a/", 2100) + "f")},
	} {
		t.Run(complaint, func(t *testing.T) {
			scene(t, "echo mine > keep")
			err := Unpack(forge(t, append([]tar.Header{dir("top"), file("top/f")}, entries...)...), ".", Options{Top: "top"})
			if err == nil || !strings.Contains(err.Error(), complaint) {
				t.Errorf("error %v", err)
			}
			if got := names(t); got != "keep" {
				t.Errorf("left %q", got)
			}
		})
	}
}

func TestAcceptedLinksAreNotWrittenThrough(t *testing.T) {
	scene(t, "mkdir outside; ln -s outside planted")
	anything := Options{Top: "top", OutsideLinks: true, Trusted: true}
	for _, packed := range []*bytes.Buffer{
		forge(t, dir("top"), symlink("top/l", "../outside"), file("top/l/evil")),
		forge(t, symlink("top", "outside"), file("top/evil")),
	} {
		if err := Unpack(packed, ".", anything); !errors.Is(err, api.Invalid) {
			t.Errorf("error %v", err)
		}
	}
	if err := Unpack(forge(t, dir("planted"), file("planted/evil")), ".", Options{Top: "planted"}); err == nil {
		t.Error("unpacked onto a link")
	}
	if left, _ := os.ReadDir("outside"); len(left) > 0 {
		t.Errorf("wrote %v", left)
	}
}

func TestTamesAGuestsArchive(t *testing.T) {
	scene(t, "chmod 700 .")
	setuid := file("implied/setuid")
	setuid.Mode, setuid.Uid = 0o6000, 1234
	device := tar.Header{Typeflag: tar.TypeChar, Name: "null", Devmajor: 1, Devminor: 3}
	if err := Unpack(forge(t, dir("./"), setuid, device), ".", Options{}); err != nil {
		t.Fatal(err)
	}
	got := survey(t, ".", func(_ string, info fs.FileInfo) string { return " " + info.Mode().String() })
	if want := []string{". drwx------", "implied drwxr-xr-x", "implied/setuid -rwxr-xr-x"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestRefusesAGuestsSparseFile(t *testing.T) {
	scene(t, "truncate -s 1G hole; tar --sparse -cf sparse.tar hole; rm hole")
	packed, _ := os.ReadFile("sparse.tar")
	if err := Unpack(bytes.NewReader(packed), ".", Options{}); err == nil || !strings.Contains(err.Error(), "sparse") {
		t.Errorf("error %v", err)
	}
}

func TestDamagedArchiveKeepsTheOldFile(t *testing.T) {
	big := file("f")
	big.Size = 200_000
	whole := forge(t, big).Bytes()
	for name, damaged := range map[string]io.Reader{
		"cut":     bytes.NewReader(whole[:100_000]),
		"broken":  io.MultiReader(bytes.NewReader(whole[:100_000]), iotest.ErrReader(io.ErrUnexpectedEOF)),
		"garbage": strings.NewReader(strings.Repeat("garbage", 1000)),
		"empty":   strings.NewReader(""),
	} {
		scene(t, "echo old > f")
		if err := Unpack(damaged, ".", Options{Top: "f"}); !errors.Is(err, api.Invalid) {
			t.Errorf("%s: error %v", name, err)
		}
		if content, _ := os.ReadFile("f"); string(content) != "old\n" || names(t) != "f" {
			t.Errorf("%s: left %q, with %d bytes", name, names(t), len(content))
		}
	}
}

func TestPackSkipsPipes(t *testing.T) {
	scene(t, "mkdir src; mkfifo src/pipe")
	if err := cp("src", "dst", Options{}); err != nil || names(t) != "dst src src/pipe" {
		t.Errorf("left %q, error %v", names(t), err)
	}
}
