package timeline

import (
	"cmp"
	"container/list"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"github.com/fumehood/fumehood/api"
)

// blockSize is the least that a file takes, which bounds the count of small ones.
const blockSize = 4 * api.KiB

// Frames keeps a sandbox's screenshots: each distinct one once, as a file that is
// named by its hash. Past the limit, those shown longest ago are dropped.
type Frames struct {
	Dir   string
	Limit api.Size

	mu    sync.Mutex
	byID  map[string]*list.Element // nil until the folder is read
	order list.List                // of frame, newest first
	total api.Size
}

type frame struct {
	id   string
	size api.Size
}

// frameID need not withstand forgery: a sandbox can draw what it likes anyway.
func frameID(data []byte, format string) string {
	sum := xxh3.Hash128(data).Bytes()
	return hex.EncodeToString(sum[:]) + "." + format
}

// Keep returns a picture's id, which is empty if it alone is past the limit.
func (f *Frames) Keep(data []byte, format string) (string, error) {
	next := frame{frameID(data, format), api.Size(len(data))}
	if max(next.size, blockSize) > f.Limit {
		return "", nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.load(); err != nil {
		return "", err
	}
	if known := f.byID[next.id]; known != nil && known.Value == next {
		f.order.MoveToFront(known)
		return next.id, nil
	} else if known != nil { // a crash cut it short
		f.drop(known)
	}
	for f.total+max(next.size, blockSize) > f.Limit {
		f.drop(f.order.Back())
	}
	path := filepath.Join(f.Dir, next.id)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		_ = os.Remove(path)
		return "", err
	}
	f.add(next)
	return next.id, nil
}

// Read returns a picture that is still kept, and whole.
func (f *Frames) Read(id string) (*api.Picture, error) {
	format := filepath.Ext(id)
	if filepath.Base(id) == id && format != "" {
		if data, err := os.ReadFile(filepath.Join(f.Dir, id)); err == nil && frameID(data, format[1:]) == id {
			return &api.Picture{Format: format[1:], Data: data, Frame: id}, nil
		}
	}
	return nil, api.Errorf(api.NotFound, "there is no frame %.80q", id).WithHint("the timeline keeps the newest %s of them; --keep-frames changes that", f.Limit)
}

// Size returns what they take.
func (f *Frames) Size() api.Size {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, err := os.Stat(f.Dir); err == nil {
		_ = f.load() // a failure shows at the next screenshot
	}
	return f.total
}

func (f *Frames) load() error {
	if f.byID != nil {
		return nil
	}
	entries, err := os.ReadDir(f.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.Mkdir(f.Dir, 0o700)
	}
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return cmp.Compare(a.ModTime().UnixNano(), b.ModTime().UnixNano()) })
	f.byID = map[string]*list.Element{}
	for _, file := range files {
		f.add(frame{file.Name(), api.Size(file.Size())})
	}
	return nil
}

func (f *Frames) add(next frame) {
	f.byID[next.id] = f.order.PushFront(next)
	f.total += max(next.size, blockSize)
}

func (f *Frames) drop(element *list.Element) {
	gone := f.order.Remove(element).(frame)
	delete(f.byID, gone.id)
	f.total -= max(gone.size, blockSize)
	_ = os.Remove(filepath.Join(f.Dir, gone.id)) // if it stays, the next daemon counts it
}
