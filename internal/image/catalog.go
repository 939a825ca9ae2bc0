package image

import (
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/state"
)

// savedUseLag is how far an image's last use in the database may be behind.
const savedUseLag = 10 * time.Minute

// A record is an image in the catalog, which is all in memory and written
// through to the database. Only its times of use ever change, under Library.mu.
type record struct {
	Image  api.Image  `json:"image"`
	Root   Root       `json:"root"`
	Stored []string   `json:"stored"` // the image's own layers, then those that Root derives from them
	Pulled bool       `json:"pulled"` // a registry has it, so it may be evicted
	Config *v1.Config `json:"config,omitempty"`

	savedUse time.Time
}

func (r *record) lastNeeded() time.Time {
	if r.Image.LastUsedAt.After(r.Image.AddedAt) {
		return r.Image.LastUsedAt
	}
	return r.Image.AddedAt
}

func (l *Library) loadCatalog() error {
	err := state.Migrate(l.db, "images", `CREATE TABLE images (
		tenant TEXT NOT NULL,
		ref    TEXT NOT NULL,
		record TEXT NOT NULL,
		PRIMARY KEY (tenant, ref)
	)`)
	if err != nil {
		return err
	}
	if err := l.readRecords(); err != nil {
		return err
	}
	for k, r := range l.catalog {
		l.store.Retain(r.Stored...)
		// A power cut can undo the removal of a row, but not that of its layers.
		if !l.store.Has(r.Stored...) {
			if err := l.forget(k); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *Library) readRecords() error {
	rows, err := l.db.Query(`SELECT tenant, ref, record FROM images`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var (
			k    key
			text []byte
			r    record
		)
		if err := rows.Scan(&k.tenant, &k.ref, &text); err != nil {
			return err
		}
		if err := json.Unmarshal(text, &r); err != nil {
			return err
		}
		l.catalog[k] = &r
	}
	return rows.Err()
}

// lookup returns a copy of a record.
func (l *Library) lookup(k key) (record, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.catalog[k]; r != nil {
		return *r, true
	}
	return record{}, false
}

// use holds an image of the catalog for holder, and notes the time.
func (l *Library) use(k key, holder string) (Root, bool) {
	now := time.Now().UTC()
	l.mu.Lock()
	r := l.catalog[k]
	if r == nil {
		l.mu.Unlock()
		return Root{}, false
	}
	l.holdLocked(holder, hold{r.Root.Digest, r.Root.Layers})
	r.Image.LastUsedAt = now
	stale := now.Sub(r.savedUse) > savedUseLag
	if stale {
		r.savedUse = now
	}
	l.mu.Unlock()

	if stale {
		l.saveUse(k)
	}
	return r.Root.clone(), true
}

func (l *Library) saveUse(k key) {
	l.editing.Lock()
	defer l.editing.Unlock()
	if r, ok := l.lookup(k); ok {
		if err := l.writeRecord(k, r); err != nil {
			slog.Warn("save an image's time of use", "image", k.ref, "error", err)
		}
	}
}

func (l *Library) writeRecord(k key, r record) error {
	text, err := json.Marshal(r)
	if err != nil {
		return err
	}
	_, err = l.db.Exec(`REPLACE INTO images VALUES (?, ?, ?)`, k.tenant, k.ref, string(text))
	return err
}

// remember gives an image, whose layers are held, the name k.
func (l *Library) remember(k key, r record) (record, error) {
	r.Image.Ref, r.Root.Ref, r.Image.AddedAt = k.ref, k.ref, time.Now().UTC()
	l.editing.Lock()
	defer l.editing.Unlock()
	old, _ := l.lookup(k)
	if old.Root.Digest == r.Root.Digest {
		r.Image.LastUsedAt = old.Image.LastUsedAt
	}
	if err := l.writeRecord(k, r); err != nil {
		return record{}, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.catalog[k] = new(r)
	l.store.Retain(r.Stored...)
	l.store.Release(old.Stored...)
	return r, nil
}

// forget takes a name out of the catalog. The caller holds l.editing.
func (l *Library) forget(k key) error {
	r, ok := l.lookup(k)
	if !ok {
		return errNoImage(k.ref)
	}
	if _, err := l.db.Exec(`DELETE FROM images WHERE tenant = ? AND ref = ?`, k.tenant, k.ref); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.catalog, k)
	l.store.Release(r.Stored...)
	return nil
}

func errNoImage(ref string) error {
	return api.Errorf(api.NotFound, "there is no image %q", ref).WithHint("list the images with: fumehood image ls")
}

// evict forgets pulled images until the rest fit in the cache.
func (l *Library) evict() error {
	l.editing.Lock()
	defer l.editing.Unlock()
	for {
		k, ok := l.nextToEvict()
		if !ok {
			return nil
		}
		if err := l.forget(k); err != nil {
			return err
		}
	}
}

// nextToEvict picks, if the cache is over its limit, the pulled image that
// nothing holds and that was needed longest ago.
func (l *Library) nextToEvict() (victim key, found bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := map[string]bool{}
	for _, h := range l.holds {
		held[h.digest] = true
	}
	var cached []string
	for k, r := range l.catalog {
		if !r.Pulled {
			continue
		}
		cached = append(cached, r.Stored...)
		if !held[r.Root.Digest] && (!found || r.lastNeeded().Before(l.catalog[victim].lastNeeded())) {
			victim, found = k, true
		}
	}
	slices.Sort(cached)
	return victim, found && l.store.Size(slices.Compact(cached)...) > l.cacheLimit
}
