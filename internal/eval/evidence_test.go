package eval

import (
	"archive/tar"
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// collected returns the names in the evidence of an archive, which may be cut short.
func collected(t *testing.T, source string, headers ...tar.Header) (names []string, err error) {
	t.Helper()
	var given, made bytes.Buffer
	packed := tar.NewWriter(&given)
	for _, header := range headers {
		if err := packed.WriteHeader(&header); err != nil {
			t.Fatal(err)
		}
	}
	log, err := createLog(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	evidence := newEvidence(&made, log)
	if err := evidence.addCollected(source, &given); err != nil {
		return nil, err
	}
	for err, entries := evidence.close(), tar.NewReader(&made); err == nil; {
		var header *tar.Header
		if header, err = entries.Next(); err == nil && header.Mode <= 0o777 {
			names = append(names, header.Name)
		}
	}
	return names, nil
}

func entry(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o4755}
}

func TestEvidenceStaysInItsFolder(t *testing.T) {
	names, err := collected(t, "/srv/out",
		entry(tar.TypeDir, "out/", ""),
		entry(tar.TypeReg, "out/file", ""),
		entry(tar.TypeSymlink, "out/alias", "file"),
		entry(tar.TypeLink, "out/twin", "out/file"),
		// The rest must all be left out.
		entry(tar.TypeSymlink, "out/absolute", "/check/expected"),
		entry(tar.TypeSymlink, "out/climbs", "alias/../../../../check"),
		entry(tar.TypeLink, "out/hard", "out/../../../check/expected"),
		entry(tar.TypeReg, "out/../../../usr/bin/cmp", ""),
		entry(tar.TypeReg, "out/alias/through", ""),
		entry(tar.TypeSymlink, "out/file", "twin"),
		entry(tar.TypeFifo, "out/pipe", ""),
		entry(tar.TypeReg, "out"+strings.Repeat("/a", 3000), ""),
	)
	want := []string{"collected", "collected/srv", "collected/srv/out", "collected/srv/out/file", "collected/srv/out/alias", "collected/srv/out/twin"}
	if err != nil || !slices.Equal(names, want) {
		t.Errorf("got %q and %v", names, err)
	}
	names, err = collected(t, ".", entry(tar.TypeSymlink, ".", "check"), entry(tar.TypeReg, "./a", ""))
	if err != nil || !slices.Equal(names, []string{"collected", "collected/a"}) {
		t.Errorf("with a link in the folder's own place, got %q and %v", names, err)
	}
}

func TestBadEvidenceCountsAgainstTheAgent(t *testing.T) {
	for size, want := range map[int64]string{10: "EOF", int64(maxEvidence): "larger than 256MiB"} {
		_, err := collected(t, "a", tar.Header{Typeflag: tar.TypeReg, Name: "a", Size: size})
		if _, blamed := errors.AsType[failure](err); !blamed || !strings.Contains(err.Error(), want) {
			t.Errorf("a file that claims %d bytes gave %v", size, err)
		}
	}
}
