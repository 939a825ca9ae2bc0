package image

import (
	"context"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// BuiltinTenant owns the built-in images, which every tenant sees unless it has
// an image of the same name. No token can have this tenant.
const BuiltinTenant = "_builtin"

// LentAptLabel marks an image that has no package sources of its own, and takes
// the machine's from @apt as [Host] does.
const LentAptLabel = "fumehood.lent-apt"

// BuildBuiltin builds a built-in image for [BuiltinTenant], unless it is here and
// the pull is content with that.
type BuildBuiltin func(ctx context.Context, caller policy.Caller, pull api.Pull, progress func(api.BuildEvent)) error

// OnBuiltin says how to build the built-in images. That takes sandboxes, which
// take a library, so it cannot be in the [Config].
func (l *Library) OnBuiltin(build BuildBuiltin) { l.buildBuiltin.Store(&build) }

// Has reports whether an image is here.
func (l *Library) Has(caller policy.Caller, ref string) bool {
	name, err := parseName(caller, ref)
	_, here := l.lookup(l.resolve(name.key))
	return err == nil && here
}

// CheckUsers fails if an image could have no user but root.
func (l *Library) CheckUsers() error { return l.privilege.CheckOwner(hostUserID, hostUserID) }

// resolve returns where the catalog has, or would have, the image that k names.
func (l *Library) resolve(k key) key {
	if _, own := l.lookup(k); !own && api.IsBuiltinImage(k.ref) {
		k.tenant = BuiltinTenant
	}
	return k
}

// seesBuiltin reports whether k is of a built-in image that the caller has not
// hidden with its own. It needs l.mu.
func (l *Library) seesBuiltin(caller policy.Caller, k key) bool {
	return k.tenant == BuiltinTenant && api.IsBuiltinImage(k.ref) && l.catalog[key{caller.Tenant, k.ref}] == nil
}

func (l *Library) acquireBuiltin(ctx context.Context, caller policy.Caller, k key, holder string) (Root, error) {
	if _, err := l.pullBuiltin(ctx, caller, k, true, nil); err != nil {
		return Root{}, err
	}
	if root, ok := l.use(l.resolve(k), holder); ok {
		return root, nil
	}
	return Root{}, errNoImage(k.ref)
}

// pullBuiltin builds in place of asking a registry.
func (l *Library) pullBuiltin(ctx context.Context, caller policy.Caller, k key, ifMissing bool, progress func(api.PullEvent)) (api.Image, error) {
	k = l.resolve(k)
	r, here := l.lookup(k)
	build := l.buildBuiltin.Load()
	switch {
	case here && ifMissing:
		return r.Image, nil
	case k.tenant != BuiltinTenant:
		return api.Image{}, api.Errorf(api.Conflict, "your own image %s hides the built-in one", k.ref).WithHint("fumehood image rm %s", k.ref)
	case here && !caller.Admin:
		return api.Image{}, caller.NeedsAdmin("building a built-in image again")
	case build == nil:
		return api.Image{}, api.Errorf(api.Unavailable, "the image %s has to be built, and the daemon is still starting", k.ref)
	}
	err := (*build)(ctx, caller, api.Pull{Ref: k.ref, IfMissing: ifMissing}, func(event api.BuildEvent) {
		if progress != nil {
			progress(api.PullEvent{Build: &event})
		}
	})
	if r, here = l.lookup(k); err == nil && !here {
		err = errNoImage(k.ref)
	}
	return r.Image, err
}
