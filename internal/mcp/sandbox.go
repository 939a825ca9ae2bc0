package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// A sandbox is released when its server ends. The lease is for when nothing is
// left to do that, as after a power cut. It is long, so that a client that was
// suspended overnight still has its files.
const (
	lease        = 72 * time.Hour
	leaseRenewal = time.Hour
)

// sandbox is the server's, which may be yet to be made.
type sandbox struct {
	daemon *client.Client
	notef  func(format string, args ...any)
	spec   api.Spec
	owner  string // empty if the sandbox is the operator's
	keep   bool
	// tryDesktop is set if nobody asked for a desktop, so that an image with none will do.
	tryDesktop bool

	mu       sync.Mutex
	id       string
	renewal  *time.Timer
	used     bool
	finished bool
}

// planSandbox settles all that can be known before the first call.
func planSandbox(ctx context.Context, daemon *client.Client, config Config) (*sandbox, error) {
	b := &sandbox{daemon: daemon, notef: config.Notef, spec: config.Spec, keep: config.Keep}
	wantsDesktop := slices.Contains(config.Tools, desktopTools)
	if config.Sandbox != "" {
		info, err := daemon.Box(config.Sandbox).Info(ctx)
		if err == nil && wantsDesktop && !info.Desktop {
			err = api.Errorf(api.Conflict, "the sandbox has no desktop").WithHint("create it with --desktop, or leave desktop out of --tools")
		}
		b.id, b.spec = info.ID, info.Spec // by id, since a name can pass to another
		return b, err
	}
	b.owner = strings.ToLower(rand.Text())
	b.spec.Labels = maps.Collect(maps.All(b.spec.Labels))
	b.spec.Labels[ownerLabel], b.spec.Checkpoint = b.owner, cmp.Or(b.spec.Checkpoint, api.EveryStep)
	b.spec.Desktop = b.spec.Desktop || wantsDesktop || !b.spec.Resolution.IsZero()
	b.tryDesktop = !b.spec.Desktop && config.has(desktopTools) && b.spec.Pool == ""
	if b.spec.Pool == "" {
		return b, nil
	}
	pool, err := daemon.Pool(ctx, b.spec.Pool)
	b.spec.Desktop = b.spec.Desktop || pool.Sandbox.Desktop
	return b, err
}

func (b *sandbox) mayHaveDesktop() bool { return b.spec.Desktop || b.tryDesktop }

// ready returns the sandbox, after making or starting it if need be. news is for a
// model that knew it as it was. One that is paused stays so: that is the operator's brake.
func (b *sandbox) ready(ctx context.Context) (info api.Sandbox, news string, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.finished {
		return info, "", api.Errorf(api.Unavailable, "the server is ending")
	}
	if b.used = true; b.id == "" {
		info, err = b.create(ctx)
		return info, "", err
	}
	box := b.daemon.Box(b.id)
	switch info, err = box.Info(ctx); {
	case errors.Is(err, api.NotFound) && b.owner != "":
		info, err = b.create(ctx)
		news = "[The sandbox was removed, and this is a new one: your earlier files and programs are gone.]"
	case err == nil && info.State == api.Stopped:
		info, err = box.Start(ctx)
		news = "[The sandbox had stopped, and was started again. Its files are kept; its programs, variables, windows and pages are gone.]"
	}
	if err != nil {
		return info, "", err
	}
	return info, news, nil
}

func (b *sandbox) create(ctx context.Context) (api.Sandbox, error) {
	spec := b.spec
	spec.Desktop = b.mayHaveDesktop()
	info, err := b.daemon.Create(ctx, spec)
	if errors.Is(err, api.Unsupported) && b.tryDesktop {
		lack := err
		if info, err = b.daemon.Create(ctx, b.spec); err == nil {
			b.notef("the sandbox has no desktop: %v", lack)
		}
	}
	if err != nil {
		b.notef("cannot make the sandbox: %v", err)
		return info, err
	}
	b.id = info.ID
	b.notef("made sandbox %s", info.ID)
	for _, warning := range info.Warnings {
		b.notef("warning: %s", warning)
	}
	for _, port := range info.Ports {
		b.notef("its port %d is at 127.0.0.1:%d", port.Guest, port.Host)
	}
	// An expiry would not spare the work in a cow mount.
	if !b.keep && info.TTL == 0 && len(copiesOf(info)) == 0 {
		b.renew()
	}
	return info, nil
}

// renew extends the lease, now and from now on. Its caller holds mu.
func (b *sandbox) renew() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	if _, err := b.daemon.Box(b.id).Renew(ctx, lease); err != nil && !errors.Is(err, api.NotFound) {
		b.notef("warning: renew the sandbox's lease: %v", err)
	}
	if b.renewal != nil {
		b.renewal.Stop()
	}
	b.renewal = time.AfterFunc(leaseRenewal, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if !b.finished {
			b.renew()
		}
	})
}

func (b *sandbox) finish() (id string, used bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.finished = true
	return b.id, b.used
}
