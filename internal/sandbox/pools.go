package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/state"
)

// poolRecord is a pool as it is stored. Its members have rows like any sandbox.
type poolRecord struct {
	ID        string       `json:"id"` // so that a later pool of its name takes none of its members
	Spec      api.PoolSpec `json:"spec"`
	Tenant    string       `json:"tenant"`
	Admin     bool         `json:"admin,omitempty"` // of whoever created it, as whom it is filled
	CreatedAt time.Time    `json:"created_at"`
}

// CreatePool returns once the pool has a sandbox, which shows that it can be filled.
func (m *Manager) CreatePool(ctx context.Context, caller policy.Caller, spec api.PoolSpec) (api.Pool, error) {
	spec, err := policy.CleanPool(spec)
	if err != nil {
		return api.Pool{}, err
	}
	p := m.newPool(poolRecord{ID: newID(), Spec: spec, Tenant: caller.Tenant, Admin: caller.Admin, CreatedAt: time.Now().UTC()})
	if err := m.listPool(p); err != nil {
		return api.Pool{}, err
	}
	stop := context.AfterFunc(ctx, p.cancel)
	if err = p.grow(); !stop() {
		err = context.Cause(ctx)
	}
	if err == nil {
		text, _ := json.Marshal(p.poolRecord) // it came from JSON
		_, err = m.config.DB.Exec(`INSERT INTO pools VALUES (?, ?)`, p.ID, string(text))
	}
	if err != nil {
		close(p.tended)
		return api.Pool{}, errors.Join(err, p.remove())
	}
	m.tend(p)
	return p.info(), nil
}

func (m *Manager) listPool(p *pool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := name{p.Tenant, p.Spec.Name}
	if m.pools[key] != nil {
		return api.Errorf(api.Conflict, "there is already a pool %q", key.name).WithHint("choose another name, or: fumehood pool rm %s", key.name)
	}
	m.pools[key] = p
	return nil
}

// Pools returns the caller's, by name.
func (m *Manager) Pools(caller policy.Caller) (pools []api.Pool) {
	for _, p := range m.allPools() {
		if caller.Sees(p.Tenant) {
			pools = append(pools, p.info())
		}
	}
	slices.SortFunc(pools, func(a, b api.Pool) int { return cmp.Compare(a.Name, b.Name) })
	return pools
}

// Pool describes one. With wait it does so once the pool is full or has a problem.
func (m *Manager) Pool(ctx context.Context, caller policy.Caller, poolName string, wait bool) (api.Pool, error) {
	for {
		p, err := m.findPool(caller, poolName)
		if err != nil {
			return api.Pool{}, err
		}
		news := p.news()
		if info := p.info(); !wait || info.Waiting >= info.Target || info.Problem != "" {
			return info, nil
		}
		select {
		case <-news:
		case <-ctx.Done():
			return api.Pool{}, context.Cause(ctx)
		}
	}
}

// RemovePool removes a pool and the sandboxes that wait in it.
func (m *Manager) RemovePool(caller policy.Caller, poolName string) error {
	p, err := m.findPool(caller, poolName)
	if err != nil {
		return err
	}
	return p.remove()
}

func (m *Manager) findPool(caller policy.Caller, poolName string) (*pool, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.pools[name{caller.Tenant, poolName}]; p != nil {
		return p, nil
	}
	return nil, api.Errorf(api.NotFound, "there is no pool %.80q", poolName).WithHint("'fumehood pool ls' lists them")
}

func (m *Manager) allPools() []*pool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.pools))
}

// recoverPools comes after the sandboxes. A member that was not ready, whose
// pool has gone or whose tier no longer suits it, is removed.
func (m *Manager) recoverPools() error {
	records, err := m.readPools()
	if err != nil {
		return err
	}
	byID := map[string]*pool{}
	for _, r := range records {
		byID[r.ID] = m.newPool(r)
		if err := m.listPool(byID[r.ID]); err != nil {
			return err
		}
	}
	for _, b := range m.all() {
		if b.Member == nil {
			continue
		}
		if p := byID[b.Member.Pool]; p != nil && b.isReady() && p.suits(b) {
			p.members = append(p.members, b)
		} else if err := b.Remove(m.ctx); err != nil {
			slog.Error("remove a pool's leftover", "sandbox", b.ID, "error", err)
		}
	}
	for _, p := range byID {
		m.tend(p)
	}
	return nil
}

func (m *Manager) readPools() (records []poolRecord, err error) {
	if err := state.Migrate(m.config.DB, "pools", `CREATE TABLE pools (id TEXT PRIMARY KEY, record TEXT NOT NULL)`); err != nil {
		return nil, err
	}
	rows, err := m.config.DB.Query(`SELECT record FROM pools`)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var text []byte
		var r poolRecord
		if err := cmp.Or(rows.Scan(&text), json.Unmarshal(text, &r)); err != nil {
			return nil, err
		}
		records = append(records, r)
	}
	return records, rows.Err()
}
