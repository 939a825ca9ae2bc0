package eval

import (
	"archive/tar"
	"errors"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
)

// The folders that the checker's sandbox gets at its root.
const (
	collectedFolder = "collected"
	observedFolder  = "observed"
)

const (
	maxEvidence = 256 * api.MiB
	entryCost   = 4 * api.KiB // of the evidence's room, so that empty files use it up too
)

// evidence is an archive of what the agent left. The agent may have forged the
// archives that go into it, so every entry is made anew.
type evidence struct {
	archive *tar.Writer
	log     *Log
	room    api.Size
	written map[string]byte // the type of each entry
}

func newEvidence(to io.Writer, log *Log) *evidence {
	return &evidence{archive: tar.NewWriter(to), log: log, room: maxEvidence, written: map[string]byte{}}
}

func (e *evidence) addObserved(observed map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(observed)) {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: path.Join(observedFolder, name), Mode: 0o644, Size: int64(len(observed[name])), ModTime: time.Now()}
		if err := e.add(header, strings.NewReader(observed[name])); err != nil {
			return err
		}
	}
	return nil
}

// addCollected adds a packed file or tree, under the path by which the task names it.
func (e *evidence) addCollected(source string, packed io.Reader) error {
	place := func(archived string) (string, bool) {
		_, beneath, _ := strings.Cut(strings.TrimSuffix(archived, "/"), "/")
		name := path.Join(collectedFolder, source, beneath)
		return name, (beneath == "" || fs.ValidPath(beneath)) && len(name) < api.MaxPath
	}
	for entries := tar.NewReader(packed); ; {
		given, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return broken(source, err)
		}
		name, sound := place(given.Name)
		header := &tar.Header{Typeflag: given.Typeflag, Name: name, Mode: given.Mode & 0o777, ModTime: given.ModTime}
		switch given.Typeflag {
		case tar.TypeDir:
		case tar.TypeReg:
			header.Size = given.Size
		case tar.TypeSymlink:
			header.Linkname, sound = given.Linkname, sound && name != collectedFolder && descends(given.Linkname)
		case tar.TypeLink:
			target, inside := place(given.Linkname)
			header.Linkname, sound = target, sound && inside && e.written[target] == tar.TypeReg
		default:
			sound = false
		}
		if err := e.spend(entryCost); err != nil {
			return err
		}
		if !sound {
			e.log.Linef("%.200q is not collected: it could lead outside", given.Name)
		} else if err := e.add(header, entries); err != nil {
			return broken(source, err)
		}
	}
}

// descends holds for a link that cannot lead up, and so not to what the checker expects.
func descends(target string) bool {
	return target != "" && !path.IsAbs(target) && !slices.Contains(strings.Split(target, "/"), "..")
}

// broken is for an archive that ends badly, which a file that changes meanwhile can cause.
func broken(source string, err error) error {
	if _, local := errors.AsType[*fs.PathError](err); local || errors.Is(err, api.Unavailable) {
		return err
	}
	return failf("collect %s: %w", source, err)
}

// add writes an entry after the folders above it. Of two with one name, the first stays.
func (e *evidence) add(header *tar.Header, content io.Reader) error {
	if _, known := e.written[header.Name]; known {
		return nil
	}
	if parent := path.Dir(header.Name); parent != "." {
		if err := e.addFolder(parent); err != nil || e.written[parent] != tar.TypeDir {
			return err
		}
	}
	if err := e.spend(api.Size(header.Size) + api.Size(len(header.Name))); err != nil {
		return err
	}
	e.written[header.Name] = header.Typeflag
	if err := e.archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyN(e.archive, content, header.Size)
	return err
}

func (e *evidence) addFolder(name string) error {
	return e.add(&tar.Header{Typeflag: tar.TypeDir, Name: name, Mode: 0o755, ModTime: time.Now()}, nil)
}

func (e *evidence) spend(size api.Size) error {
	if size < 0 || size > e.room {
		return failf("the evidence is larger than %s", maxEvidence)
	}
	e.room -= size
	return nil
}

func (e *evidence) close() error { return errors.Join(e.addFolder(collectedFolder), e.archive.Close()) }
