package image

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/store"
)

const (
	defaultPath    = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin" // Docker's
	layersInFlight = 4
)

// An installation turns one blueprint into layers.
type installation struct {
	*Library
	*blueprint
	tenant string
	holder string
	spent  store.Budget
	chain  []string // the ids of the blueprint's layers
	stored []string // those and the ones derived from them
}

// install unpacks an image, holds it for holder, and returns a record that
// lacks only a name. If it fails, the caller abandons the hold.
func (l *Library) install(ctx context.Context, tenant string, b *blueprint, holder string) (record, error) {
	in := &installation{Library: l, blueprint: b, tenant: tenant, holder: holder, spent: l.budget}
	// What an archive unpacks to depends on what lies below it, so an id
	// stands for the whole stack. That also keeps a repeated layer distinct.
	var id string
	for _, layer := range b.layers {
		id = store.ID(id, layer.diffID.String())
		in.chain = append(in.chain, id)
	}
	in.keep(in.chain...)
	if err := in.unpackAll(ctx); err != nil {
		return record{}, err
	}
	return in.record(ctx)
}

// record describes an image whose own layers are in place.
func (in *installation) record(ctx context.Context) (record, error) {
	root, err := in.root(ctx)
	if err != nil {
		return record{}, err
	}
	return record{
		Image:  api.Image{Digest: root.Digest, Size: in.store.Size(in.stored...), Layers: len(in.chain)},
		Root:   root,
		Stored: in.stored,
		Pulled: in.repository != "",
		Config: &in.config,
	}, nil
}

// keep adds layers, built or not, to the hold.
func (in *installation) keep(ids ...string) {
	in.stored = append(in.stored, ids...)
	in.hold(in.holder, hold{in.digest.String(), slices.Clone(in.stored)})
}

// witnesses names the tenant, and the repository that has just let it in.
func (in *installation) witnesses() []string {
	if in.repository == "" {
		return []string{"tenant " + in.tenant}
	}
	return []string{"tenant " + in.tenant, "repository " + in.repository}
}

// mayReuse decides whether a pull can take a stored layer unread. Knowing a
// digest proves nothing: the tenant must have the layer already, or be pulling
// from the repository that the content really came from.
func (in *installation) mayReuse(id string) bool {
	layer, ok := in.store.Layer(id)
	if !ok || in.repository == "" {
		return false
	}
	if slices.ContainsFunc(in.witnesses(), func(w string) bool { return slices.Contains(layer.Witnesses, w) }) {
		return true
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for k, r := range in.catalog {
		if k.tenant == in.tenant && slices.Contains(r.Stored, id) {
			return true
		}
	}
	return false
}

// unpackAll fetches a few layers at once, and unpacks them bottom first.
func (in *installation) unpackAll(parent context.Context) error {
	group, ctx := errgroup.WithContext(parent)
	group.SetLimit(layersInFlight)
	ready := make(chan struct{})
	close(ready)
	for i, layer := range in.layers {
		// Wait only for installations whose result this one may reuse, so that a
		// stranger's slow registry holds up nobody. Taking the locks bottom
		// first rules out a deadlock.
		var keys []string
		for _, witness := range in.witnesses() {
			keys = append(keys, in.chain[i]+" "+witness)
		}
		unlock, err := in.fetching.lockAll(ctx, keys)
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		below, done := ready, make(chan struct{})
		ready = done
		group.Go(func() error {
			defer unlock()
			if err := in.obtain(ctx, i, below); err != nil {
				return fmt.Errorf("%s: %w", layer.name, err)
			}
			close(done)
			return nil
		})
	}
	return group.Wait()
}

// obtain sees to layer i. It succeeds only after below has closed.
func (in *installation) obtain(ctx context.Context, i int, below <-chan struct{}) error {
	layer := in.layers[i]
	if in.mayReuse(in.chain[i]) {
		layer.skip()
		return await(ctx, below)
	}
	archive, err := layer.open(ctx)
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := await(ctx, below); err != nil {
		return err
	}
	return in.unpack(ctx, i, archive)
}

func await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// unpack builds layer i from its archive, or only verifies the archive if
// the layer is here.
func (in *installation) unpack(ctx context.Context, i int, archive io.Reader) error {
	expanded, err := expand(ctx, archive, in.budget.Bytes)
	if err != nil {
		return err
	}
	defer expanded.close()
	sum := sha256.New()
	content := io.TeeReader(expanded, sum)
	verify := func() error {
		if _, err := io.Copy(io.Discard, content); err != nil {
			return err
		}
		return checkDigest(asDigest(sum.Sum(nil)), in.layers[i].diffID)
	}
	recipe := store.Recipe{ID: in.chain[i], Lowers: in.chain[:i], Budget: &in.spent, Witnesses: in.witnesses()}
	err = in.store.Build(recipe, func(draft *store.Draft) error {
		err := draft.Unpack(content)
		if errors.Is(err, tar.ErrHeader) || errors.Is(err, tar.ErrFieldTooLong) || errors.Is(err, io.ErrUnexpectedEOF) {
			return asCorrupt(err)
		} else if err != nil {
			return err
		}
		return verify()
	})
	if err != nil {
		return err
	}
	return verify() // Build reads nothing for a layer that is here
}

// root applies the image's configuration to its unpacked layers.
func (in *installation) root(ctx context.Context) (Root, error) {
	root := Root{
		Digest:  in.digest.String(),
		Layers:  slices.Clone(in.chain),
		Workdir: path.Join("/", in.config.WorkingDir),
		Env:     in.config.Env,
		Command: slices.Concat(in.config.Entrypoint, in.config.Cmd),
		LentApt: in.config.Labels[LentAptLabel] != "",
	}
	if !slices.ContainsFunc(root.Env, func(v string) bool { return strings.HasPrefix(v, "PATH=") }) {
		root.Env = append([]string{defaultPath}, root.Env...)
	}
	user, err := account.Lookup(in.store.View(in.chain...), in.config.User)
	if err == nil {
		err = in.privilege.CheckOwner(user.UID, user.GID)
	}
	if err != nil {
		return Root{}, fmt.Errorf("the image's default user %q: %w", in.config.User, err)
	}
	root.User, root.UID, root.GID = cmp.Or(in.config.User, user.Name, "0"), user.UID, user.GID
	if err := in.addFittings(&root); err != nil {
		return Root{}, fmt.Errorf("give the image its /etc/hosts and mount points: %w", err)
	}
	if err := in.addWorkdir(&root); err != nil {
		return Root{}, fmt.Errorf("make the image's working directory: %w", err)
	}
	if swap := (store.Swap{UID: root.UID, GID: root.GID}); in.privilege == store.SubuidRange && swap != (store.Swap{}) {
		for i, source := range root.Layers {
			root.Layers[i] = store.ID(source, "swap", fmt.Sprint(swap))
			in.keep(root.Layers[i])
			if err := in.store.CopySwapped(ctx, root.Layers[i], source, swap); err != nil {
				return Root{}, err
			}
		}
	}
	return root, nil
}

// addWorkdir adds a layer with the working directory if that is missing.
func (in *installation) addWorkdir(root *Root) error {
	below := slices.Clone(root.Layers)
	if _, err := fs.Stat(in.store.View(below...), path.Join(".", root.Workdir)); !errors.Is(err, fs.ErrNotExist) {
		return nil // anything else in its place is for the command to report
	}
	id := store.ID(slices.Concat(below, []string{"workdir", root.Workdir})...)
	in.keep(id)
	root.Layers = append(root.Layers, id)
	return in.store.Build(store.Recipe{ID: id, Lowers: below}, func(draft *store.Draft) error {
		return draft.MakeFolders(root.Workdir)
	})
}
