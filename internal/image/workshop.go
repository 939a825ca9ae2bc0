package image

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"io"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/store"
)

// Scratch names the image that has nothing, for a build to start from.
const Scratch = "scratch"

// Stack is an image as a build sees it: with its own owners, and no fittings.
type Stack struct {
	Layers []string // ids, bottom first
	Config v1.Config
}

// Clone returns a stack that shares nothing with s.
func (s Stack) Clone() Stack { return Stack{slices.Clone(s.Layers), *s.Config.DeepCopy()} }

// stack is for a record that is not of [Host].
func (r *record) stack() Stack {
	s := Stack{Layers: r.Stored[:r.Image.Layers], Config: v1.Config{User: r.Root.User, WorkingDir: r.Root.Workdir, Cmd: r.Root.Command}}
	if r.Config != nil { // older records have only what a sandbox needs
		s.Config = *r.Config
	}
	s.Config.Env = r.Root.Env
	return s.Clone()
}

// Workshop is where one build makes its layers. It holds all that it hands out
// until it is closed, and is for one goroutine.
type Workshop struct {
	library *Library
	caller  policy.Caller
	holders []string
	used    []string // the keys of its steps in the cache, in order
}

// Workshop begins a build of an image with the given names, which it checks.
func (l *Library) Workshop(caller policy.Caller, refs []string) (*Workshop, error) {
	for _, ref := range refs {
		if _, err := importKey(caller, ref); err != nil {
			return nil, err
		}
	}
	return &Workshop{library: l, caller: caller}, checkCaller(caller)
}

// Close lets go of the layers that neither an image nor the cache has.
func (w *Workshop) Close() {
	w.settleCache()
	for _, holder := range w.holders {
		w.library.Release(holder)
	}
}

func (w *Workshop) newHolder() string {
	holder := passingHolder()
	w.holders = append(w.holders, holder)
	return holder
}

func (w *Workshop) keep(layer string) { w.library.hold(w.newHolder(), hold{layers: []string{layer}}) }

// From returns an image to build on, which it fetches if that is missing.
func (w *Workshop) From(ctx context.Context, ref string, progress func(api.PullEvent)) (Stack, error) {
	if ref == Scratch {
		return Stack{Config: v1.Config{Env: []string{defaultPath}}}, nil
	}
	if _, err := w.library.Pull(ctx, w.caller, api.Pull{Ref: ref, IfMissing: true}, progress); err != nil {
		return Stack{}, err
	}
	return w.library.holdStack(w.caller, ref, w.newHolder())
}

// holdStack holds an image that is here for holder.
func (l *Library) holdStack(caller policy.Caller, ref, holder string) (Stack, error) {
	name, err := parseName(caller, ref)
	if err != nil {
		return Stack{}, err
	}
	if name.ref == Host {
		return Stack{}, api.Errorf(api.Unsupported, "%s is this machine's programs as they are now, and has no layers to pass on", Host).
			WithHint("use the image %s", api.BaseImage)
	}
	k := l.resolve(name.key)
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.catalog[k]
	if r == nil {
		return Stack{}, errNoImage(name.ref)
	}
	l.holdLocked(holder, hold{r.Root.Digest, r.Stored})
	return r.stack(), nil
}

// View shows the files of a stack.
func (w *Workshop) View(s Stack) store.View { return w.library.store.View(s.Layers...) }

// Aside makes a layer that lasts only as long as the workshop.
func (w *Workshop) Aside(fill func(*store.Draft) error) (store.View, error) {
	id := store.ID(rand.Text())
	w.keep(id)
	return w.library.store.View(id), w.library.store.Build(store.Recipe{ID: id, Unsynced: true}, fill)
}

// Extend puts a new layer on a stack, and caches it for a step that does the same.
func (w *Workshop) Extend(s *Stack, step string, fill func(*store.Draft) error) error {
	if len(s.Layers) >= maxLayers {
		return api.Errorf(api.TooLarge, "an image has at most %d layers", maxLayers).WithHint("join several RUNs into one")
	}
	l := w.library
	// No id could be derived: a command may do something else each time.
	id, budget := store.ID(rand.Text()), l.budget
	budget.Bytes -= min(l.store.Size(s.Layers...), budget.Bytes)
	w.keep(id)
	if err := l.store.Build(store.Recipe{ID: id, Lowers: s.Layers, Budget: &budget}, fill); err != nil {
		return err
	}
	if err := w.cache(cacheKey(s, step), id); err != nil {
		return err
	}
	s.Layers = append(s.Layers, id)
	return nil
}

// Absorb fills a layer with what a sandbox wrote over a [Workshop.Root].
func Absorb(ctx context.Context, draft *store.Draft, upper string) error {
	return draft.Absorb(ctx, upper, slices.Concat(fittedFolders, fittedFiles))
}

// Expand reads a stream that may be compressed.
func Expand(ctx context.Context, stream io.Reader, read func(io.Reader) error) error {
	expanded, err := expand(ctx, stream, store.MaxBytes)
	if err != nil {
		return err
	}
	defer expanded.close()
	return read(expanded)
}

// Root readies a stack for a sandbox. Its default user is root whatever the stack
// says, so that a rootless daemon need not copy it, and the owners of what the
// sandbox writes are on disk as they are inside.
func (w *Workshop) Root(ctx context.Context, s Stack) (Root, error) {
	s.Config.User = ""
	r, err := w.finish(ctx, s, v1.Hash{})
	return r.Root, err
}

// Name adds a stack to the caller's images, and returns it under the first name.
func (w *Workshop) Name(ctx context.Context, s Stack, refs []string) (first api.Image, err error) {
	digest, err := w.digest(ctx, s)
	if err != nil {
		return first, err
	}
	r, err := w.finish(ctx, s, digest)
	if err != nil {
		return first, err
	}
	for _, ref := range slices.Backward(refs) {
		k, err := importKey(w.caller, ref)
		if err != nil {
			return first, err
		}
		named, err := w.library.remember(k, r)
		if err != nil {
			return first, err
		}
		first = named.Image
	}
	w.library.sweepSoon() // of what had these names
	return first, nil
}

// digest is the one that the image has once it is exported and imported, so that
// a snapshot finds it on another machine.
func (w *Workshop) digest(ctx context.Context, s Stack) (v1.Hash, error) {
	file := configFile(s.Config)
	for _, id := range s.Layers {
		sum, err := w.library.store.PackedSum(ctx, id)
		if err != nil {
			return v1.Hash{}, err
		}
		file.RootFS.DiffIDs = append(file.RootFS.DiffIDs, asDigest(sum))
	}
	text, err := json.Marshal(file)
	return digestOf(text), err
}

func (w *Workshop) finish(ctx context.Context, s Stack, digest v1.Hash) (record, error) {
	s = s.Clone()
	in := &installation{Library: w.library, blueprint: &blueprint{digest: digest, config: s.Config}, holder: w.newHolder(), chain: s.Layers}
	in.keep(s.Layers...)
	return in.record(ctx)
}

func cacheKey(s *Stack, step string) string { return store.ID(strings.Join(s.Layers, " "), step) }
