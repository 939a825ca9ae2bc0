package har

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

const (
	shelfLife   = time.Hour
	shelfRoom   = int64(8 * api.GiB)
	leastCost   = int64(64 * api.KiB) // of an upload, which bounds their number
	draftPrefix = "draft-"
)

// Shelf keeps uploaded recordings until sandboxes are made from them. Each is
// a pack, named after its tenant and its id; its age is the file's.
type Shelf struct {
	dir       string
	maxUpload int64
	room      int64 // for all tenants; one has half

	mu    sync.Mutex
	usage map[string]int64 // by tenant's tag, of packs and of drafts
}

// OpenShelf makes dir if need be, and clears it of what is unfinished or has expired.
func OpenShelf(dir string) (*Shelf, error) {
	s := &Shelf{dir: dir, maxUpload: int64(api.MaxRecording), room: shelfRoom, usage: map[string]int64{}}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	err := s.each(func(file fs.FileInfo) error {
		if strings.HasPrefix(file.Name(), draftPrefix) {
			return os.Remove(filepath.Join(dir, file.Name()))
		}
		s.count(file, +1)
		return nil
	})
	return s, errors.Join(err, s.sweep())
}

func tagOf(tenant string) string { return hashOf(tenant)[:32] }

func (s *Shelf) path(tenant, id string) string {
	return filepath.Join(s.dir, tagOf(tenant)+"."+hashOf(id)[:32])
}

func (s *Shelf) count(pack fs.FileInfo, sign int64) {
	tag, _, _ := strings.Cut(pack.Name(), ".")
	s.usage[tag] += sign * (leastCost + pack.Size())
}

func (s *Shelf) each(visit func(fs.FileInfo) error) error {
	files, err := os.ReadDir(s.dir)
	for _, file := range files {
		if info, statErr := file.Info(); statErr == nil { // or else it was a draft, and is gone
			err = errors.Join(err, visit(info))
		}
	}
	return err
}

func expired(pack fs.FileInfo) bool { return time.Since(pack.ModTime()) >= shelfLife }

func (s *Shelf) sweep() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.each(func(file fs.FileInfo) error {
		if strings.HasPrefix(file.Name(), draftPrefix) || !expired(file) {
			return nil
		}
		if err := os.Remove(filepath.Join(s.dir, file.Name())); err != nil {
			return err
		}
		s.count(file, -1)
		return nil
	})
}

// Add reads a HAR file as it arrives. The same file gets the same id, and takes
// its room only once.
func (s *Shelf) Add(caller policy.Caller, har io.Reader) (_ api.Recording, err error) {
	if caller.Tenant == "" {
		return api.Recording{}, api.Errorf(api.Forbidden, "only a tenant has recordings")
	}
	defer func() {
		if errors.Is(err, syscall.ENOSPC) {
			err = api.Errorf(api.NoSpace, "cannot keep the recording: the disk that holds %s is full", s.dir)
		}
	}()
	if err := s.sweep(); err != nil {
		return api.Recording{}, fmt.Errorf("remove expired recordings: %w", err)
	}
	file, err := os.CreateTemp(s.dir, draftPrefix)
	if err != nil {
		return api.Recording{}, err
	}
	d := &draft{File: file, shelf: s, tag: tagOf(caller.Tenant)}
	defer d.discard()

	hash := sha256.New()
	upload := &io.LimitedReader{R: io.TeeReader(har, hash), N: s.maxUpload + 1}
	entries, size, err := importHAR(upload, d)
	if upload.N == 0 {
		err = api.Errorf(api.TooLarge, "a recording is at most %s", api.Size(s.maxUpload))
	}
	if err != nil {
		return api.Recording{}, err
	}
	now := time.Now()
	recording := api.Recording{ID: hex.EncodeToString(hash.Sum(nil)[:16]), Entries: entries, ExpiresAt: now.Add(shelfLife).UTC()}
	if err := errors.Join(file.Truncate(size), os.Chtimes(file.Name(), now, now)); err != nil {
		return api.Recording{}, err
	}
	return recording, s.shelve(file.Name(), s.path(caller.Tenant, recording.ID))
}

func (s *Shelf) shelve(draft, path string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	replaced, _ := os.Stat(path)
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	if replaced != nil {
		s.count(replaced, -1)
	}
	pack, err := os.Stat(path)
	if err == nil {
		s.count(pack, +1)
	}
	return err
}

// draft is a pack that is being written. It takes room as it grows.
type draft struct {
	*os.File
	shelf *Shelf
	tag   string
	taken int64
}

func (d *draft) WriteAt(p []byte, at int64) (int, error) {
	if err := d.grow(leastCost + at + int64(len(p))); err != nil {
		return 0, err
	}
	return d.File.WriteAt(p, at)
}

func (d *draft) grow(size int64) error {
	s, more := d.shelf, max(0, size-d.taken)
	s.mu.Lock()
	defer s.mu.Unlock()
	total := more
	for _, used := range s.usage {
		total += used
	}
	if total > s.room || s.usage[d.tag]+more > s.room/2 {
		return api.Errorf(api.NoSpace, "there is no room for another recording").WithHint("try again later: an upload is kept for an hour")
	}
	s.usage[d.tag] += more
	d.taken += more
	return nil
}

func (d *draft) discard() {
	_, _ = d.Close(), os.Remove(d.Name()) // which is gone if it was shelved
	d.shelf.mu.Lock()
	defer d.shelf.mu.Unlock()
	d.shelf.usage[d.tag] -= d.taken
}

// Lend puts one of a tenant's recordings at path, for [OpenReplay]. It outlives the upload.
func (s *Shelf) Lend(tenant, id, path string) error {
	unknown := api.Errorf(api.NotFound, "there is no recording %.80q", id).WithHint("upload it again: an upload is kept for an hour")
	pack, err := os.Open(s.path(tenant, id))
	if errors.Is(err, fs.ErrNotExist) {
		return unknown
	}
	if err != nil {
		return err
	}
	defer pack.Close()
	if info, err := pack.Stat(); err != nil || expired(info) {
		return unknown
	}
	if os.Link(pack.Name(), path) == nil {
		return nil
	}
	own, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(own, pack)
	if err = errors.Join(err, own.Close()); err != nil {
		return errors.Join(fmt.Errorf("copy the recording: %w", err), os.Remove(path))
	}
	return nil
}
