package store

import (
	"archive/tar"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// Limits on the layers of one image together.
const (
	MaxBytes   = 64 * api.GiB
	MaxEntries = 4_000_000
)

const (
	blockSize     = 4 << 10
	checkInterval = 4 << 20 // bytes written between looks at the free space
	maxReserve    = 1 << 30
	inodeReserve  = 2 * checkInterval / blockSize
)

// Budget bounds what a series of layers may expand to.
type Budget struct {
	Bytes   api.Size
	Entries int

	spentBytes   api.Size
	spentEntries int
}

// NewBudget returns the budget of one image.
func NewBudget() Budget { return Budget{Bytes: MaxBytes, Entries: MaxEntries} }

// Spend takes one entry of the given size from the budget.
func (b *Budget) Spend(size int64) error {
	size = max(size, 0) // the header of a folder or a link may claim anything
	if api.Size(size) > b.Bytes-b.spentBytes {
		return api.Errorf(api.TooLarge, "the image expands to more than %s", b.Bytes)
	}
	if b.spentEntries == b.Entries {
		return api.Errorf(api.TooLarge, "the image has more than %d entries", b.Entries)
	}
	b.spentBytes += api.Size(size)
	b.spentEntries++
	return nil
}

// A meter counts what one layer takes, before it is written.
type meter struct {
	dir       string
	budget    *Budget
	used      int64
	unchecked int64
}

func (m *meter) skip() error { return m.budget.Spend(0) }

func (m *meter) charge(header *tar.Header) error {
	if err := m.budget.Spend(header.Size); err != nil {
		return err
	}
	size := (max(header.Size, 0) + blockSize - 1) / blockSize * blockSize
	if header.Typeflag == tar.TypeDir {
		size = blockSize
	}
	first := m.used == 0
	m.used += size
	if m.unchecked += max(size, blockSize); m.unchecked < checkInterval && !first {
		return nil
	}
	m.unchecked = 0
	return checkRoom(m.dir, size)
}

// checkRoom refuses to take size more bytes if they would leave the disk less
// than a twentieth of itself or 1 GiB, whichever is smaller.
func checkRoom(dir string, size int64) error {
	var disk unix.Statfs_t
	if err := unix.Statfs(dir, &disk); err != nil {
		return err
	}
	reserve := min(int64(disk.Blocks)*disk.Bsize/20, maxReserve)
	if int64(disk.Bavail)*disk.Bsize-size < reserve || disk.Ffree < min(disk.Files/20, inodeReserve) {
		return errFull(dir)
	}
	return nil
}

func errFull(dir string) error {
	return api.Errorf(api.NoSpace, "the disk of %s has no room for the image", dir).
		WithHint("free some space, for example with: fumehood image rm")
}

// explainFullDisk covers a disk that others filled between two checks.
func (s *Store) explainFullDisk(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return errFull(s.dir)
	}
	return err
}

// A guardedWriter stops before the disk is full.
type guardedWriter struct {
	file      io.Writer
	dir       string
	unchecked int
}

func (w *guardedWriter) Write(p []byte) (int, error) {
	if w.unchecked += len(p); w.unchecked >= checkInterval {
		w.unchecked = 0
		if err := checkRoom(w.dir, checkInterval); err != nil {
			return 0, err
		}
	}
	return w.file.Write(p)
}

// Spool returns a file of what fill wrote, rewound. It has no name, so it is
// gone once closed.
func (s *Store) Spool(fill func(io.Writer) error) (*os.File, error) {
	file, err := os.OpenFile(s.tempName(), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, s.explainFullDisk(err)
	}
	if err = os.Remove(file.Name()); err == nil {
		err = fill(&guardedWriter{file: file, dir: s.dir})
	}
	if err == nil {
		_, err = file.Seek(0, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(s.explainFullDisk(err), file.Close())
	}
	return file, nil
}

func (s *Store) temp() string { return filepath.Join(s.dir, tempFolder) }

func (s *Store) tempName() string { return filepath.Join(s.temp(), rand.Text()) }
