// Package apply writes what a sandbox changed in a cow mount back to the mount's
// source, as files or as a git branch. It trusts nothing that the sandbox made.
package apply

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/diff"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// Mount is a cow mount of a sandbox.
type Mount struct {
	Source        string // on the host, free of links
	Captured, Now diff.Volume
	Hidden        func(relative string, folder bool) bool // may be nil
	Covered       []string                                // as in [diff.Options]
}

// Files writes changes to the sources of mounts: all that it reports, or none. It
// remembers them under key, so that the next call writes what has changed since.
func (j *Journal) Files(ctx context.Context, objects object.Getter, key string, mounts []Mount, request api.Apply) (api.Applied, error) {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return api.Applied{}, ctx.Err()
	}
	applied, err := j.files(ctx, objects, key, mounts, request)
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		err = api.Errorf(api.NoSpace, "cannot apply: %v", err).WithHint("make room for the new files, and for a backup of the old ones")
	} else if errors.Is(err, unix.EACCES) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EROFS) {
		err = api.Errorf(api.Forbidden, "cannot apply: %v", err)
	}
	return applied, err
}

func (j *Journal) files(ctx context.Context, objects object.Getter, key string, mounts []Mount, request api.Apply) (api.Applied, error) {
	if err := j.settleFor(mounts); err != nil {
		return api.Applied{}, err
	}
	past, err := j.readRecord(key)
	if err != nil {
		return api.Applied{}, err
	}
	var plans []*plan
	unknown := slices.Clone(request.Paths)
	for _, mount := range mounts {
		p, err := openPlan(ctx, objects, mount, past.of(mount.Now.Path), request)
		if err != nil {
			return api.Applied{}, err
		}
		defer p.close()
		if err := p.make(); err != nil {
			return api.Applied{}, err
		}
		plans, unknown = append(plans, p), slices.DeleteFunc(unknown, p.knows)
	}
	if len(unknown) > 0 {
		return api.Applied{}, api.Errorf(api.NotFound, "no cow mount has %s", some(unknown)).
			WithHint("name paths as 'fumehood diff' shows them, or from the mount on")
	}
	applied, err := summarize(plans)
	if err != nil || request.DryRun || !slices.ContainsFunc(plans, func(p *plan) bool { return len(p.items) > 0 }) {
		return applied, err
	}
	if applied.Backup, err = j.write(ctx, key, plans, past); err != nil {
		return api.Applied{}, err
	}
	return applied, nil
}

func summarize(plans []*plan) (api.Applied, error) {
	applied := api.Applied{Changes: []api.Change{}, HeldBack: []api.HeldBack{}}
	var conflicts []string
	for _, p := range plans {
		conflicts, applied.HeldBack = append(conflicts, p.conflicts...), append(applied.HeldBack, p.heldBack...)
		for _, it := range p.sorted() {
			if it.writes() && !it.implied {
				applied.Changes = append(applied.Changes, it.change(path.Join(p.Now.Path, it.path)))
			}
		}
	}
	if len(conflicts) > 0 {
		slices.Sort(conflicts)
		return api.Applied{}, api.Errorf(api.Conflict, "nothing was applied: %s", some(slices.Compact(conflicts))).
			WithHint("name the other paths to apply only those, or merge by hand from 'fumehood diff --patch'")
	}
	slices.SortFunc(applied.Changes, func(a, b api.Change) int { return strings.Compare(a.Path, b.Path) })
	slices.SortFunc(applied.HeldBack, func(a, b api.HeldBack) int { return strings.Compare(a.Path, b.Path) })
	applied.HeldBack = slices.Compact(applied.HeldBack)
	return applied, nil
}

// some spells the start of a list.
func some(list []string) string {
	const most = 20
	if len(list) > most {
		return fmt.Sprintf("%s; and %d more", strings.Join(list[:most], "; "), len(list)-most)
	}
	return strings.Join(list, "; ")
}
