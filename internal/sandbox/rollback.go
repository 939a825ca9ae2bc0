package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"net/http"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot"
	"github.com/fumehood/fumehood/internal/timeline"
)

// listedEffects bounds each list of what a rollback could not undo.
const listedEffects = 200

var errRolledBack = api.Errorf(api.Conflict, "the sandbox was rolled back")

// Rollback makes the sandbox what it was, and keeps what it is as a snapshot. A
// stopped one stays stopped.
func (b *Box) Rollback(ctx context.Context, ref string) (done api.RolledBack, err error) {
	if ref == "" {
		return done, api.Errorf(api.Invalid, "a rollback needs a snapshot or a step to go back to")
	}
	ctx = context.WithoutCancel(ctx) // a caller who leaves must not leave it stopped
	var target *snapshot.Record
	err = b.withStore(func(store *snapshot.Store) error {
		if b.throwaway() {
			return api.Errorf(api.Conflict, "the sandbox of a run cannot be rolled back").WithHint("fork it, or use 'fumehood create'")
		}
		if target, err = b.point(ref); err != nil {
			return err
		}
		discard, err := b.stageMemory(target)
		if err != nil {
			return err
		}
		defer discard()
		wasStopped := b.status.State == api.Stopped
		// Halting comes first, so that the snapshot to undo it with lacks nothing.
		err = b.halt(true, errRolledBack) // with no wait for the disk
		if err == nil {
			done, err = b.rewind(ctx, store, ref, target)
		}
		if wasStopped && (err != nil || target.Kind == api.FilesOnly) {
			return err
		}
		bootErr := b.restart(ctx, target, err == nil)
		return errors.Join(err, bootErr)
	})
	if err != nil {
		return api.RolledBack{}, err
	}
	done.Kind, done.Warnings = target.Kind, b.manager.drift(&target.Files)
	done.Outside, err = b.effectsSince(target.CreatedAt)
	return done, err
}

func (b *Box) restart(ctx context.Context, target *snapshot.Record, rewound bool) (err error) {
	if rewound {
		err = b.bootFrom(ctx, target)
	} else {
		err = b.boot(ctx)
	}
	if err != nil {
		return errors.Join(err, b.halt(false, errStopped), b.become(api.Stopped, "it did not start after a rollback"))
	}
	return b.become(api.Running, "")
}

// rewind changes the files of a sandbox that has no machine, as a step.
func (b *Box) rewind(ctx context.Context, store *snapshot.Store, ref string, target *snapshot.Record) (done api.RolledBack, err error) {
	undo, err := b.take(ctx, store, false)
	if err != nil {
		return done, err
	}
	undo.Automatic = true
	if err := b.manager.snapshots.Add(undo); err != nil {
		return done, err
	}
	beginning := timeline.Beginning{Action: api.ActionRollback, To: ref, StartedAt: time.Now().UTC()}
	if err := b.log.Begin(&beginning); err != nil {
		return done, err
	}
	ending := timeline.Ending{Step: beginning.Step}
	defer func() {
		ending.Duration, ending.Error = time.Since(beginning.StartedAt), api.AsError(err)
		b.end(&ending)
	}()

	trees := snapshot.Trees{}
	for _, volume := range b.volumes() {
		trees[volume] = target.Upper[volume]
	}
	if err := b.restore(ctx, trees, func() error { return b.setRestoring(trees) }); err != nil {
		return done, err
	}
	if err := b.setRestoring(nil); err != nil {
		return done, err
	}
	b.history.mu.Lock()
	defer b.history.mu.Unlock()
	b.history.latest = undo
	b.history.afterStep.Store(&undo.Upper)
	after, err := b.automatic(target.Upper, 0)
	if err == nil {
		err = b.noteCheckpoint(ctx, store, after, &ending)
	}
	return api.RolledBack{Step: beginning.Step, Undo: undo.Name}, err
}

// effectsSince lists what the sandbox may have changed beyond its own files.
func (b *Box) effectsSince(moment time.Time) (api.NotUndone, error) {
	effects := api.NotUndone{Writes: []string{}, Unlogged: b.Spec.Network == api.NetworkHost}
	events, err := b.NetworkEvents()
	effects.Requests = append([]api.NetworkEvent{}, slices.DeleteFunc(events, func(e api.NetworkEvent) bool {
		ended := e.StartedAt.Add(time.Duration(e.DurationMS * float64(time.Millisecond)))
		return ended.Before(moment) || !mayHaveChanged(&e)
	})...)
	for _, mount := range b.Spec.Mounts {
		if mount.Mode == api.ReadWrite {
			effects.Writes = appendChangedSince(effects.Writes, mount, moment)
		}
	}
	effects.Truncated = max(len(effects.Requests), len(effects.Writes)) > listedEffects
	effects.Requests, effects.Writes = effects.Requests[:min(len(effects.Requests), listedEffects)], effects.Writes[:min(len(effects.Writes), listedEffects)]
	return effects, err
}

// mayHaveChanged holds for what reached a server and was more than a download.
func mayHaveChanged(e *api.NetworkEvent) bool {
	if e.Kind == api.Connection {
		return !strings.HasPrefix(e.Protocol, "http") && e.Sent > 0
	}
	reads := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, e.Method) && e.Status != http.StatusSwitchingProtocols
	return e.Kind == api.Request && !reads && (e.Verdict == api.Allow || e.Address != "")
}

// appendChangedSince goes by ctime, so a deletion shows as a change to its folder.
func appendChangedSince(paths []string, mount api.Mount, moment time.Time) []string {
	const tick = 4 * time.Millisecond // by which the clock of files may be behind
	_ = filepath.WalkDir(mount.Source, func(name string, entry fs.DirEntry, err error) error {
		if len(paths) > listedEffects {
			return fs.SkipAll
		}
		if err != nil {
			return nil //nolint:nilerr // the rest is still worth listing
		}
		if info, err := entry.Info(); err == nil && time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).After(moment.Add(-tick)) {
			paths = append(paths, path.Join(mount.Target, strings.TrimPrefix(name, mount.Source)))
		}
		return nil
	})
	return paths
}
