// Package usage adds up what each tenant's sandboxes take, by the hour.
package usage

import (
	"database/sql"
	"math"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/state"
)

const schema = `CREATE TABLE usage (
	hour           INTEGER NOT NULL, -- its start, in Unix time
	tenant         TEXT NOT NULL,
	created        INTEGER NOT NULL,
	seconds        REAL NOT NULL,
	pooled_seconds REAL NOT NULL,
	cpu_seconds    REAL NOT NULL,
	memory_seconds REAL NOT NULL,    -- times GiB
	limit_seconds  REAL NOT NULL,    -- times GiB
	PRIMARY KEY (hour, tenant)
) WITHOUT ROWID`

// Ledger gathers amounts in memory, so that no start or stop waits for a write.
type Ledger struct {
	db *sql.DB

	flushing sync.Mutex
	mu       sync.Mutex
	pending  map[key]api.Usage
}

type key struct {
	hour   int64
	tenant string
}

// Open opens the ledger in db.
func Open(db *sql.DB) (*Ledger, error) {
	return &Ledger{db: db, pending: map[key]api.Usage{}}, state.Migrate(db, "usage", schema)
}

// Add files an amount under its tenant and the hour that has its time.
func (l *Ledger) Add(amount api.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := key{amount.Hour.Truncate(time.Hour).Unix(), amount.Tenant}
	amount.Add(l.pending[k])
	l.pending[k] = amount
}

// Flush stores what was added. What it cannot store is kept for the next.
func (l *Ledger) Flush() (err error) {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	due := l.pending
	l.pending = map[key]api.Usage{}
	l.mu.Unlock()
	for k, u := range due {
		if _, failure := l.db.Exec(`INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET
			created = created + ?3, seconds = seconds + ?4, pooled_seconds = pooled_seconds + ?5,
			cpu_seconds = cpu_seconds + ?6, memory_seconds = memory_seconds + ?7, limit_seconds = limit_seconds + ?8`,
			k.hour, k.tenant, u.Created, u.Seconds, u.PooledSeconds, u.CPUSeconds, u.MemoryGiBSeconds, u.LimitGiBSeconds,
		); failure != nil {
			err = failure
			l.Add(u)
		}
	}
	return err
}

// Read returns the hours of a tenant, or of [api.EveryTenant], from the one that
// has since and before until. Either may be zero.
func (l *Ledger) Read(tenant string, since, until time.Time) (hours []api.Usage, err error) {
	if err := l.Flush(); err != nil {
		return nil, err
	}
	end := until.Unix()
	if until.IsZero() {
		end = math.MaxInt64
	}
	rows, err := l.db.Query(`SELECT * FROM usage WHERE hour >= ? AND hour < ? AND ? IN (tenant, ?) ORDER BY hour, tenant`,
		since.Truncate(time.Hour).Unix(), end, tenant, api.EveryTenant)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var u api.Usage
		var hour int64
		if err := rows.Scan(&hour, &u.Tenant, &u.Created, &u.Seconds, &u.PooledSeconds, &u.CPUSeconds, &u.MemoryGiBSeconds, &u.LimitGiBSeconds); err != nil {
			return nil, err
		}
		u.Hour = time.Unix(hour, 0).UTC()
		hours = append(hours, u)
	}
	return hours, rows.Err()
}
