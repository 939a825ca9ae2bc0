package image

import (
	"database/sql"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/state"
)

// DefaultBuildCache is what each tenant's cached steps may take unless [Config] says otherwise.
const DefaultBuildCache = 10 * api.GiB

const maxCachedSteps = 2000 // of a tenant

// A cachedStep is a row of the build cache, which retains its layer. The rows
// change only under Library.editing.
type cachedStep struct{ key, layer string }

func (l *Library) loadBuildCache() error {
	err := state.Migrate(l.db, "build_cache", `CREATE TABLE build_cache (
		tenant TEXT NOT NULL,
		key    TEXT NOT NULL,
		layer  TEXT NOT NULL,
		used   INTEGER NOT NULL,
		PRIMARY KEY (tenant, key)
	)`)
	if err != nil {
		return err
	}
	steps, err := l.cachedSteps(`SELECT key, layer FROM build_cache`)
	for _, step := range steps {
		l.store.Retain(step.layer)
	}
	return err
}

func (l *Library) cachedSteps(query string, args ...any) (steps []cachedStep, err error) {
	rows, err := l.db.Query(query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var step cachedStep
		if err := rows.Scan(&step.key, &step.layer); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, rows.Err()
}

// Reuse puts on a stack the layer that the same step made of it before, if there is one.
func (w *Workshop) Reuse(s *Stack, step string) (bool, error) {
	l, key := w.library, cacheKey(s, step)
	l.editing.Lock()
	defer l.editing.Unlock()
	var layer string
	err := l.db.QueryRow(`SELECT layer FROM build_cache WHERE tenant = ? AND key = ?`, w.caller.Tenant, key).Scan(&layer)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return false, err
	}
	if !l.store.Has(layer) { // a power cut can bring a row back without it
		return false, nil
	}
	w.keep(layer)
	w.used, s.Layers = append(w.used, key), append(s.Layers, layer)
	return true, nil
}

func (w *Workshop) cache(key, layer string) error {
	l := w.library
	l.editing.Lock()
	defer l.editing.Unlock()
	if err := l.dropSteps(`tenant = ? AND key = ?`, w.caller.Tenant, key); err != nil {
		return err
	}
	if _, err := l.db.Exec(`INSERT INTO build_cache VALUES (?, ?, ?, ?)`, w.caller.Tenant, key, layer, time.Now().UnixNano()); err != nil {
		return err
	}
	l.store.Retain(layer)
	w.used = append(w.used, key)
	return nil
}

// settleCache notes which steps the build used, and then evicts.
func (w *Workshop) settleCache() {
	l := w.library
	l.editing.Lock()
	defer l.editing.Unlock()
	var errs []error
	// A step is of no use without the earlier ones, so those count as newer.
	for _, key := range slices.Backward(w.used) {
		_, err := l.db.Exec(`UPDATE build_cache SET used = ? WHERE tenant = ? AND key = ?`, time.Now().UnixNano(), w.caller.Tenant, key)
		errs = append(errs, err)
	}
	if err := errors.Join(append(errs, l.evictSteps(w.caller.Tenant))...); err != nil {
		slog.Warn("bring the build cache under its limit", "tenant", w.caller.Tenant, "error", err)
	}
}

func (l *Library) evictSteps(tenant string) error {
	steps, err := l.cachedSteps(`SELECT key, layer FROM build_cache WHERE tenant = ? ORDER BY used DESC`, tenant)
	if err != nil {
		return err
	}
	var size api.Size
	for i, step := range steps {
		if size += l.store.Size(step.layer); size <= l.buildCacheLimit && i < maxCachedSteps {
			continue
		}
		if err := l.dropSteps(`tenant = ? AND key = ?`, tenant, step.key); err != nil {
			return err
		}
	}
	return nil
}

// dropSteps removes the rows that meet a condition. Their layers go in the background.
func (l *Library) dropSteps(condition string, args ...any) error {
	steps, err := l.cachedSteps(`DELETE FROM build_cache WHERE `+condition+` RETURNING key, layer`, args...)
	if err != nil {
		return err
	}
	for _, step := range steps {
		if l.store.Release(step.layer) {
			l.sweepSoon()
		}
	}
	return nil
}

// ClearBuildCache forgets the caller's cached steps. Images keep their layers.
func (l *Library) ClearBuildCache(caller policy.Caller) error {
	if err := checkCaller(caller); err != nil {
		return err
	}
	l.editing.Lock()
	err := l.dropSteps(`tenant = ?`, caller.Tenant)
	l.editing.Unlock()
	return errors.Join(err, l.store.Sweep())
}
