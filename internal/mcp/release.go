package mcp

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// ownerLabel lets a server's sandboxes be found even if it never learnt their ids.
const ownerLabel = "mcp"

// Release removes the sandboxes that a server made, with the snapshots that its
// model took. It returns the ids of those that it only stopped, since they have
// work in a cow mount.
func Release(ctx context.Context, daemon *client.Client, owner string) (kept []string, err error) {
	sandboxes, err := daemon.List(ctx, ownerLabel+"="+owner)
	for _, info := range sandboxes {
		if info.Origin != "" { // a fork has the label too, and is the operator's
			continue
		}
		if box := daemon.Box(info.ID); holdsWork(ctx, box, copiesOf(info)) {
			kept = append(kept, info.ID)
		} else {
			err = errors.Join(err, remove(ctx, daemon, box))
		}
	}
	return kept, err
}

// copiesOf returns the paths of a sandbox's cow mounts.
func copiesOf(info api.Sandbox) (targets []string) {
	for _, mount := range info.Mounts {
		if mount.Mode == api.CopyOnWrite {
			targets = append(targets, mount.Target)
		}
	}
	return targets
}

// holdsWork stops a sandbox that has cow mounts, and looks in them. In doubt it does.
func holdsWork(ctx context.Context, box client.Box, copies []string) bool {
	if len(copies) == 0 {
		return false
	}
	if _, err := box.Stop(ctx); err != nil {
		return true
	}
	changes, err := box.Diff(ctx, api.Diff{Paths: copies, Ignored: true})
	return err != nil || slices.ContainsFunc(changes, isWork)
}

// isWork leaves out git's bookkeeping, in which even 'git status' writes. A commit moves a ref.
func isWork(change api.Change) bool {
	_, inGit, found := strings.Cut(change.Path, "/.git/")
	return !found || inGit == "HEAD" || inGit == "packed-refs" || strings.Contains("/"+inGit, "/refs/")
}

func remove(ctx context.Context, daemon *client.Client, box client.Box) error {
	snapshots, err := box.Snapshots(ctx)
	for _, snapshot := range snapshots {
		if strings.HasPrefix(snapshot.Name, snapshotPrefix) {
			err = errors.Join(err, daemon.RemoveSnapshot(ctx, snapshot.ID))
		}
	}
	return errors.Join(err, box.Remove(ctx))
}
