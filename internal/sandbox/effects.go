package sandbox

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/ignore"
)

const (
	// listedEffects bounds each list of what a rollback could not undo.
	listedEffects = 200
	// searchedPaths bounds the search of an rw mount.
	searchedPaths = 200_000
)

// effectsSince lists what the sandbox may have changed beyond its own files.
func (b *Box) effectsSince(moment time.Time) (api.NotUndone, error) {
	effects := api.NotUndone{Writes: []string{}, Unlogged: b.Spec.Network == api.NetworkHost}
	events, err := b.NetworkEvents()
	effects.Requests = append([]api.NetworkEvent{}, slices.DeleteFunc(events, func(e api.NetworkEvent) bool {
		lastSent := e.StartedAt
		if e.Kind == api.Connection || e.Status == http.StatusSwitchingProtocols { // these can send until they end
			lastSent = lastSent.Add(time.Duration(e.DurationMS * float64(time.Millisecond)))
		}
		return lastSent.Before(moment) || !mayHaveChanged(&e)
	})...)
	for _, mount := range b.Spec.Mounts {
		if mount.Mode == api.ReadWrite {
			err = errors.Join(err, b.findWrites(&effects, mount, moment))
		}
	}
	effects.Truncated = effects.Truncated || max(len(effects.Requests), len(effects.Writes)) > listedEffects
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

// findWrites goes by ctime, so a deletion shows as a change to its folder.
func (b *Box) findWrites(effects *api.NotUndone, mount api.Mount, moment time.Time) error {
	const tick = 4 * time.Millisecond // by which the clock of files may be behind
	note := func(name string, info fs.FileInfo, err error) {
		if err == nil && time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()).After(moment.Add(-tick)) {
			effects.Writes = append(effects.Writes, path.Join(mount.Target, name))
		}
	}
	source, _ := os.OpenRoot(mount.Source)
	if source == nil { // it is a file, or gone
		info, err := os.Lstat(mount.Source)
		note(".", info, err)
		return nil
	}
	defer source.Close()
	hidden, err := ignore.Compile(b.Spec.Hide)
	if err != nil {
		return err
	}
	searched := 0
	return fs.WalkDir(source.FS(), ".", func(name string, entry fs.DirEntry, unreadable error) error {
		switch searched++; {
		case searched > searchedPaths || len(effects.Writes) > listedEffects:
			effects.Truncated = true
			return fs.SkipAll
		case unreadable != nil: // the rest is still worth listing
		case name == "." || !hidden(name, entry.IsDir()):
			info, err := source.Lstat(name)
			note(name, info, err)
		case entry.IsDir():
			return fs.SkipDir
		}
		return nil //nolint:nilerr // see above
	})
}
