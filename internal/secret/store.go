package secret

import (
	"cmp"
	"crypto/cipher"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/sealing"
	"github.com/fumehood/fumehood/internal/state"
)

const schema = `CREATE TABLE secrets (
	tenant     TEXT NOT NULL,
	name       TEXT NOT NULL,
	use        TEXT NOT NULL,    -- api.SecretUse
	sealed     BLOB NOT NULL,    -- AES-256-GCM: nonce, value, tag
	updated_at INTEGER NOT NULL, -- Unix time in microseconds
	PRIMARY KEY (tenant, name)
)`

const maxPerTenant = 1024

// Store holds every tenant's secrets. It answers from memory, so that no
// request waits for the database.
type Store struct {
	db      *sql.DB
	keyPath string

	changing sync.Mutex // keeps the rows and the map in step; taken before mu
	watchers []func(tenant string)

	mu       sync.RWMutex
	byTenant map[string]map[string]*Secret
}

// row is a secret as it is stored.
type row struct {
	tenant, name, use string
	sealed            []byte
	updatedAt         int64
}

// associated is sealed with the value, so that whoever can edit the database
// but not read the key cannot send the value to another host or tenant.
func (r row) associated() []byte { return []byte(r.tenant + "\x00" + r.name + "\x00" + r.use) }

// Open loads the secrets in db. One that the key does not open is kept, and
// fails when it is used.
func Open(db *sql.DB, keyPath string) (*Store, error) {
	if err := state.Migrate(db, "secrets", schema); err != nil {
		return nil, err
	}
	s := &Store{db: db, keyPath: keyPath, byTenant: map[string]map[string]*Secret{}}
	if err := s.load(); err != nil {
		return nil, fmt.Errorf("load the secrets: %w", err)
	}
	return s, nil
}

func (s *Store) load() error {
	rows, err := s.db.Query(`SELECT tenant, name, use, sealed, updated_at FROM secrets`)
	if err != nil {
		return err
	}
	defer rows.Close()
	key, keyErr := sealing.ReadKey(s.keyPath)
	for rows.Next() {
		var r row
		if err := rows.Scan(&r.tenant, &r.name, &r.use, &r.sealed, &r.updatedAt); err != nil {
			return err
		}
		about := api.Secret{Name: r.name, UpdatedAt: time.UnixMicro(r.updatedAt).UTC()}
		useErr := json.Unmarshal([]byte(r.use), &about.SecretUse)
		_, bindings, hostsErr := cleanUse(about.SecretUse)
		var value []byte
		err := cmp.Or(keyErr, useErr, hostsErr)
		if err == nil {
			if value, err = key.Open(nil, nil, r.sealed, r.associated()); err != nil {
				err = errors.New("it was sealed with another key, or its row was changed")
			}
		}
		secret := newSecret(about, bindings, string(value))
		if err != nil {
			secret.broken = api.Errorf(api.Unavailable, "secret %s cannot be read or made: %v", r.name, err).
				WithHint("set it again, or restore %s and restart the daemon", s.keyPath)
		}
		s.remember(r.tenant, secret)
	}
	return rows.Err()
}

func (s *Store) remember(tenant string, secret *Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byTenant[tenant] == nil {
		s.byTenant[tenant] = map[string]*Secret{}
	}
	s.byTenant[tenant][secret.about.Name] = secret
}

// sealingKey reads the file each time, so that nothing is sealed with a key
// that the next start would not find.
func (s *Store) sealingKey() (cipher.AEAD, error) {
	key, err := sealing.EnsureKey(s.keyPath)
	if err != nil {
		return nil, api.Errorf(api.Unavailable, "the key for secrets cannot be read: %v", err).
			WithHint("restore the file, or move it away and set each secret again")
	}
	return key, nil
}

// Set stores one of the caller's secrets, in place of any of that name. The
// next request of any sandbox uses it.
func (s *Store) Set(caller policy.Caller, name string, spec api.SecretSpec) (api.Secret, error) {
	if caller.Tenant == "" {
		return api.Secret{}, api.Errorf(api.Forbidden, "only a tenant has secrets")
	}
	use, bindings, err := cleanUse(spec.SecretUse)
	if err := cmp.Or(policy.CheckSecretName(name), err, checkValue(spec.Value)); err != nil {
		return api.Secret{}, err
	}
	useText, err := json.Marshal(use)
	if err != nil {
		return api.Secret{}, err
	}

	s.changing.Lock()
	defer s.changing.Unlock()
	if own := s.byTenant[caller.Tenant]; len(own) >= maxPerTenant && own[name] == nil {
		return api.Secret{}, api.Errorf(api.TooLarge, "a tenant has at most %d secrets", maxPerTenant).
			WithHint("remove one with: fumehood secret rm NAME")
	}
	key, err := s.sealingKey()
	if err != nil {
		return api.Secret{}, err
	}
	r := row{tenant: caller.Tenant, name: name, use: string(useText), updatedAt: time.Now().UnixMicro()}
	r.sealed = key.Seal(nil, nil, []byte(spec.Value), r.associated())
	if _, err := s.db.Exec(`REPLACE INTO secrets VALUES (?, ?, ?, ?, ?)`, r.tenant, r.name, r.use, r.sealed, r.updatedAt); err != nil {
		return api.Secret{}, fmt.Errorf("store secret %s: %w", name, err)
	}
	secret := newSecret(api.Secret{Name: name, SecretUse: use, UpdatedAt: time.UnixMicro(r.updatedAt).UTC()}, bindings, spec.Value)
	s.remember(caller.Tenant, secret)
	for _, changed := range s.watchers {
		changed(caller.Tenant)
	}
	return secret.about, s.sync(name)
}

// Watch has changed called each time that a secret is set.
func (s *Store) Watch(changed func(tenant string)) {
	s.changing.Lock()
	defer s.changing.Unlock()
	s.watchers = append(s.watchers, changed)
}

// Remove deletes one of the caller's secrets. Its placeholder is then sent as it is.
func (s *Store) Remove(caller policy.Caller, name string) error {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.byTenant[caller.Tenant][name] == nil {
		return api.Errorf(api.NotFound, "there is no secret %.80q", name).WithHint("list them with: fumehood secret ls")
	}
	if _, err := s.db.Exec(`DELETE FROM secrets WHERE tenant = ? AND name = ?`, caller.Tenant, name); err != nil {
		return fmt.Errorf("remove secret %s: %w", name, err)
	}
	s.mu.Lock()
	delete(s.byTenant[caller.Tenant], name)
	s.mu.Unlock()
	return s.sync(name)
}

// sync keeps a power cut from bringing back an old value, or old hosts.
func (s *Store) sync(name string) error {
	if _, err := s.db.Exec(`PRAGMA wal_checkpoint`); err != nil {
		return fmt.Errorf("sync the change to secret %s: %w", name, err)
	}
	return nil
}

// List describes the caller's secrets, by name.
func (s *Store) List(caller policy.Caller) []api.Secret {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var secrets []api.Secret
	for _, secret := range s.byTenant[caller.Tenant] {
		secrets = append(secrets, secret.about)
	}
	slices.SortFunc(secrets, func(a, b api.Secret) int { return cmp.Compare(a.Name, b.Name) })
	return secrets
}

// Lookup finds a tenant's secrets as they are now.
func (s *Store) Lookup(tenant string, names []string) (found Set, missing []string) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, name := range names {
		if secret := s.byTenant[tenant][name]; secret != nil {
			found = append(found, secret)
		} else {
			missing = append(missing, name)
		}
	}
	return found, missing
}
