// Package modules keeps each tenant's WebAssembly modules, compiled, by the
// hashes of their files. It is a cache: a client sends again what has gone.
package modules

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	// format names the folder of all modules. It changes with the meter, with
	// what the host provides, and with wazero.
	format = "v2-wazero-1.12.0"
	// DefaultLimit is what each tenant's modules may take on disk.
	DefaultLimit = api.GiB

	digestPrefix = "sha256:"
	partialName  = "partial-"
	maxUploads   = 16 // of one tenant, at once
	compilers    = 2  // of all tenants; each has one at a time
)

// Library is ready to use once its fields are set. It touches nothing before it is used.
type Library struct {
	Dir      string
	Compiler string   // the path of fumehood-wasm
	Limit    api.Size // zero for [DefaultLimit]

	prepare   sync.Once
	compiling chan struct{}

	mu      sync.Mutex
	tenants map[string]*queue
	loaded  map[key]*entry
}

type key struct{ tenant, digest string }

// queue has a tenant's uploads and loads.
type queue struct {
	waiting, turn chan struct{}
	loading       sync.Mutex // a load can take as much memory as a compilation
}

func (l *Library) folder(k key) (string, error) {
	hash, prefixed := strings.CutPrefix(k.digest, digestPrefix)
	if !prefixed || len(hash) != 2*sha256.Size || strings.Trim(hash, "0123456789abcdef") != "" {
		return "", api.Errorf(api.Invalid, "%.80q is not a module's digest", k.digest).WithHint("write sha256: and 64 hex digits, in lower case")
	}
	return filepath.Join(l.Dir, format, k.tenant, hash), nil
}

// Find says whether a tenant has a module, which then counts as used.
func (l *Library) Find(tenant, digest string) (api.Module, error) {
	dir, err := l.folder(key{tenant, digest})
	if err == nil {
		err = os.Chtimes(dir, time.Time{}, time.Now())
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = api.Errorf(api.NotFound, "there is no module %s", digest).WithHint("upload it with POST /v1/modules")
	}
	return api.Module{Digest: digest}, err
}

// Add stores and compiles a module, unless the tenant has it.
func (l *Library) Add(ctx context.Context, tenant string, content io.Reader) (none api.Module, err error) {
	l.prepare.Do(l.sweep)
	q := l.queue(tenant)
	select {
	case q.waiting <- struct{}{}:
		defer func() { <-q.waiting }()
	default:
		return none, &api.Error{Code: api.Busy, Message: "too many modules are waiting to be compiled", Hint: "try again", RetryAfter: 5}
	}
	shelf := filepath.Join(l.Dir, format, tenant)
	if err := os.MkdirAll(shelf, 0o700); err != nil {
		return none, err
	}
	partial, err := os.MkdirTemp(shelf, partialName)
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(partial)
	digest, err := receive(filepath.Join(partial, originalFile), content)
	if err != nil {
		return none, err
	}
	for _, slots := range []chan struct{}{q.turn, l.compiling} {
		if module, err := l.Find(tenant, digest); err == nil {
			return module, nil
		}
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return none, context.Cause(ctx)
		}
	}
	if err := l.compileApart(ctx, partial); err != nil {
		return none, err
	}
	if err := l.makeRoom(shelf, sizeOf(partial)); err != nil {
		return none, err
	}
	return api.Module{Digest: digest}, os.Rename(partial, filepath.Join(shelf, digest[len(digestPrefix):]))
}

func (l *Library) queue(tenant string) *queue {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tenants[tenant] == nil {
		l.tenants[tenant] = &queue{waiting: make(chan struct{}, maxUploads), turn: make(chan struct{}, 1)}
	}
	return l.tenants[tenant]
}

// sweep removes other formats, and the uploads that a daemon's death cut short.
func (l *Library) sweep() {
	l.compiling, l.tenants = make(chan struct{}, compilers), map[string]*queue{}
	// What cannot be read or removed only takes room.
	formats, _ := os.ReadDir(l.Dir)
	for _, other := range formats {
		if other.Name() != format {
			_ = os.RemoveAll(filepath.Join(l.Dir, other.Name()))
		}
	}
	partials, _ := fs.Glob(os.DirFS(l.Dir), format+"/*/"+partialName+"*")
	for _, partial := range partials {
		_ = os.RemoveAll(filepath.Join(l.Dir, partial))
	}
}

func receive(path string, content io.Reader) (digest string, err error) {
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	size, err := io.Copy(io.MultiWriter(file, hash), io.LimitReader(content, int64(api.MaxModule)+1))
	if err == nil && size > int64(api.MaxModule) {
		err = api.Errorf(api.TooLarge, "the module is past the limit of %s", api.MaxModule).WithHint("strip its debugging information")
	}
	return digestPrefix + hex.EncodeToString(hash.Sum(nil)), cmp.Or(err, file.Close())
}

// makeRoom removes the modules that were used longest ago. Those that are running go on.
func (l *Library) makeRoom(shelf string, needed api.Size) error {
	limit := cmp.Or(l.Limit, DefaultLimit)
	if needed > limit {
		return api.Errorf(api.NoSpace, "compiled, the module takes %s, and a tenant's cache holds %s", needed, limit).WithHint("the operator raises that with --wasm-cache")
	}
	entries, err := os.ReadDir(shelf)
	var kept []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(info.Name(), partialName) {
			kept = append(kept, info)
		}
	}
	slices.SortFunc(kept, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for _, info := range kept {
		dir := filepath.Join(shelf, info.Name())
		if needed += sizeOf(dir); needed > limit {
			err = errors.Join(err, discard(dir))
		}
	}
	return err
}

// discard leaves no part of a module under its name, whenever it is cut short.
func discard(dir string) error {
	doomed := filepath.Join(filepath.Dir(dir), partialName+filepath.Base(dir))
	return errors.Join(os.Rename(dir, doomed), os.RemoveAll(doomed))
}

// sizeOf counts a module as no less than a share that keeps their number small.
func sizeOf(dir string) (size api.Size) {
	const least = 256 * api.KiB
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += api.Size(info.Size())
		}
		return nil
	})
	return max(size, least)
}
