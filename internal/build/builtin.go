package build

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/images"
	"github.com/fumehood/fumehood/internal/image"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/sandbox"
	"github.com/fumehood/fumehood/internal/store"
)

// NoDebian is the [Config.Debian] that asks no registry, and bootstraps at once.
const NoDebian = "none"

const (
	defaultDebian = "debian:bookworm-slim"
	aptPreset     = "@apt"
	// bootstrapped names the root until base has been built on it.
	bootstrapped = "bootstrapped:latest"
	// builtinPatience bounds each step, since no caller can end one.
	builtinPatience = api.Duration(time.Hour)
)

var aptOnly = api.NetworkRules{Allow: []string{aptPreset}}

// buildBuiltin takes a caller of [image.BuiltinTenant].
func (b *Builder) buildBuiltin(ctx context.Context, caller policy.Caller, name string, report Report) error {
	library := b.config.Images
	if err := library.CheckUsers(); err != nil {
		return err
	}
	dockerfile, err := images.Dockerfiles.ReadFile(name + "/Dockerfile")
	if err != nil {
		return err
	}
	request := api.Build{Dockerfile: string(dockerfile), Refs: []string{name}, Timeout: builtinPatience}
	beneath := api.BaseImage
	if name == api.BaseImage {
		if beneath, err = b.debian(ctx, caller, report); err != nil {
			return err
		}
		request.Args = map[string]string{"DEBIAN": beneath}
	}
	if request.Network, request.NetworkRules, err = b.aptNetwork(ctx, caller, beneath, report); err != nil {
		return err
	}
	if _, err := b.Build(ctx, caller, request, strings.NewReader(""), report); err != nil {
		return err
	}
	// These were only to take up a build that failed. Without them, removing the
	// image frees its room, and building it again gets newer packages.
	if name == api.BaseImage {
		err = library.Remove(caller, beneath)
	}
	return errors.Join(err, library.ClearBuildCache(caller))
}

// aptNetwork returns the network in which an image's apt works.
func (b *Builder) aptNetwork(ctx context.Context, caller policy.Caller, ref string, report Report) (mode api.NetworkMode, rules api.NetworkRules, err error) {
	workshop, err := b.config.Images.Workshop(caller, nil)
	if err != nil {
		return mode, rules, err
	}
	defer workshop.Close()
	stack, err := workshop.From(ctx, ref, report.pulling(ref))
	if stack.Config.Labels[image.LentAptLabel] != "" {
		return api.NetworkProxy, aptOnly, err
	}
	return api.NetworkOpen, rules, err
}

// debian returns the name of a minimal root that is here.
func (b *Builder) debian(ctx context.Context, caller policy.Caller, report Report) (string, error) {
	if b.config.Images.Has(caller, bootstrapped) {
		return bootstrapped, nil
	}
	if ref := cmp.Or(b.config.Debian, defaultDebian); ref != NoDebian {
		report(api.BuildEvent{Note: "pulling " + ref + " for the image " + api.BaseImage})
		_, err := b.config.Images.Pull(ctx, caller, api.Pull{Ref: ref, IfMissing: true}, report.pulling(ref))
		if !errors.Is(err, api.Unavailable) && !errors.Is(err, api.NotFound) && !errors.Is(err, api.Forbidden) {
			return ref, err
		}
		report(api.BuildEvent{Note: err.Error()})
	}
	report(api.BuildEvent{Step: &api.BuildStep{Text: "mmdebstrap, from this machine's apt sources"}})
	if err := b.bootstrap(ctx, caller, report); err != nil {
		return "", fmt.Errorf("bootstrap from this machine's apt sources: %w", err)
	}
	return bootstrapped, nil
}

func (b *Builder) bootstrap(ctx context.Context, caller policy.Caller, report Report) error {
	refs := []string{bootstrapped}
	workshop, err := b.config.Images.Workshop(caller, refs)
	if err != nil {
		return err
	}
	defer workshop.Close()
	stack, err := workshop.From(ctx, image.Scratch, nil)
	if err != nil {
		return err
	}
	stack.Config.Labels = map[string]string{image.LentAptLabel: "true"}
	if err := workshop.Extend(&stack, "bootstrap", func(draft *store.Draft) error { return b.mmdebstrap(ctx, caller, draft, report) }); err != nil {
		return err
	}
	_, err = workshop.Name(ctx, stack, refs)
	return err
}

// mmdebstrap runs in a sandbox, as do the packages' scripts. That is a native one,
// since commands on gVisor cannot chroot.
func (b *Builder) mmdebstrap(ctx context.Context, caller policy.Caller, draft *store.Draft, report Report) error {
	const holder, result = "bootstrap", "/tmp/root.tar"
	host, err := b.config.Images.Acquire(ctx, caller, image.Host, holder)
	if err != nil {
		return err
	}
	defer b.config.Images.Release(holder)
	spec := api.Spec{Tier: api.Native, NetworkRules: aptOnly, Labels: map[string]string{buildLabel: api.BaseImage}}
	return b.config.Sandboxes.WithThrowaway(ctx, caller, spec, host, func(box *sandbox.Box) error {
		command := api.Command{Argv: []string{"sh", "-c", images.Bootstrap, "bootstrap", result}, User: "root", Timeout: builtinPatience}
		if err := execute(ctx, box, command, report); err != nil {
			return err
		}
		archive, sink := io.Pipe()
		defer archive.Close()
		go func() { sink.CloseWithError(box.Files("root").Read(ctx, result, sink)) }()
		return readArchive(ctx, archive, draft.Add)
	})
}
