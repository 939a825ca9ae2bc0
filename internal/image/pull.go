package image

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// Pull fetches an image from its registry, or from a mirror. It reports each
// layer's download to progress, which may be nil and is never called concurrently.
func (l *Library) Pull(ctx context.Context, caller policy.Caller, request api.Pull, progress func(api.PullEvent)) (api.Image, error) {
	name, err := parseName(caller, request.Ref)
	if err != nil {
		return api.Image{}, err
	}
	holder := passingHolder()
	defer l.Release(holder)
	if name.ref == Host {
		_, err := l.acquireHost(holder)
		return l.host.describe(), err
	}
	if api.IsBuiltinImage(name.ref) {
		return l.pullBuiltin(ctx, caller, name.key, request.IfMissing, progress)
	}
	if here, ok := l.lookup(name.key); ok && request.IfMissing {
		return here.Image, nil
	}
	pulled, err := l.pull(ctx, caller, name, holder, progress)
	return pulled.Image, err
}

// pull adds an image to the catalog and holds it, or fails and holds nothing.
func (l *Library) pull(ctx context.Context, caller policy.Caller, name imageName, holder string, progress func(api.PullEvent)) (record, error) {
	var reporting sync.Mutex
	report := func(event api.PullEvent) {
		reporting.Lock()
		defer reporting.Unlock()
		if progress != nil {
			progress(event)
		}
	}
	var (
		pulled   record
		err      error
		mirrored strings.Builder // why each mirror failed
	)
	for _, from := range l.sources(name.remote.Context()) {
		pulled, err = l.pullFrom(ctx, caller, from, name, holder, report)
		// Another source has the same image, and would meet the same limit.
		if err == nil || ctx.Err() != nil || errors.Is(err, api.NoSpace) || errors.Is(err, api.TooLarge) || errors.Is(err, api.Unsupported) {
			break
		}
		if from.trusted != "" {
			fmt.Fprintf(&mirrored, " (mirror: %v)", err)
		}
	}
	if err == nil {
		pulled, err = l.remember(name.key, pulled)
	}
	if err != nil {
		return record{}, l.abandon(holder, fmt.Errorf("pull %s: %w%s", name.ref, err, mirrored.String()))
	}
	l.tidy()
	return pulled, nil
}

func (l *Library) pullFrom(ctx context.Context, caller policy.Caller, from source, name imageName, holder string, report func(api.PullEvent)) (record, error) {
	connections := newTransport(caller, from.trusted)
	defer connections.CloseIdleConnections()
	var requests http.RoundTripper = backoff{connections}
	if !from.plainText {
		requests = tlsOnly{requests}
	}
	r, err := newRegistry(caller, from.repository, requests, l.store, report)
	if err != nil {
		return record{}, err
	}
	b, err := r.blueprint(ctx, name.remote.Identifier())
	if err != nil {
		return record{}, err
	}
	return l.install(ctx, caller.Tenant, b, holder)
}

// tidy collects after a call that has succeeded, whatever comes of it.
func (l *Library) tidy() {
	if err := l.Collect(); err != nil {
		slog.Warn("remove unused images and layers", "error", err)
	}
}

// explain names the cause of a failed exchange with a registry.
func (r *registry) explain(err error) error {
	if cause, ok := errors.AsType[*api.Error](err); ok {
		return cause
	}
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	host := r.repository.RegistryStr()
	reply, answered := errors.AsType[*transport.Error](err)
	if !answered {
		return api.Errorf(api.Unavailable, "registry %s cannot be reached or read: %v", host, err).
			WithHint("check the image's name and the daemon's network, or bring the image in with: fumehood image import")
	}
	switch reply.StatusCode {
	case http.StatusNotFound:
		return api.Errorf(api.NotFound, "registry %s has no such image", host).WithHint("check its name and tag")
	case http.StatusUnauthorized, http.StatusForbidden:
		// Registries answer so for an unknown name too, to keep private ones secret.
		denied := api.Errorf(api.NotFound, "registry %s has no such image, or denies access to it (%d %s)", host, reply.StatusCode, http.StatusText(reply.StatusCode))
		if r.anonymous {
			return denied.WithHint("check its name; without an admin token pulls are anonymous, so import a private image")
		}
		return denied.WithHint("check its name, or sign in as the daemon's user with: docker login %s", host)
	case http.StatusTooManyRequests:
		return api.Errorf(api.Unavailable, "registry %s limits the rate of pulls (429 Too Many Requests)", host).
			WithHint("try again later, sign in with docker login, or name a mirror with --registry-mirror")
	}
	return api.Errorf(api.Unavailable, "registry %s failed: %.500s", host, reply.Error())
}
