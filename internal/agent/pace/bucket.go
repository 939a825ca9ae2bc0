// Package pace decides when to call again: within a key's rate, after a fault,
// and while faults are frequent.
package pace

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// Rate is the size of a token bucket, and how many tokens it gains in a second.
type Rate struct {
	Burst     int     `json:"burst"`
	PerSecond float64 `json:"per_second"`
}

// Bucket is a token bucket in a file, so that the tasks of all processes share it.
type Bucket struct {
	path string
	rate Rate
}

// NewBucket returns the one for a key, which it does not store.
func NewBucket(dir, key string, rate Rate) Bucket {
	return Bucket{filepath.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(key)))), rate}
}

// Reserve takes a token, and returns how long to wait for it. Callers get theirs in order.
func (b Bucket) Reserve() (time.Duration, error) {
	if err := os.MkdirAll(filepath.Dir(b.path), 0o700); err != nil {
		return 0, err
	}
	lock := flock.New(b.path + ".lock")
	if err := lock.Lock(); err != nil {
		return 0, err
	}
	defer lock.Unlock() //nolint:errcheck // closing it unlocks it

	// The file says when it was written, and for how long after that the bucket is not full.
	var writtenAt int64
	var debt time.Duration
	text, _ := os.ReadFile(b.path)                    // with none, or half of one, the bucket is full
	_, _ = fmt.Sscan(string(text), &writtenAt, &debt) // likewise
	now, each := time.Now().UnixNano(), time.Duration(float64(time.Second)/b.rate.PerSecond)
	debt = max(debt-time.Duration(max(now-writtenAt, 0)), 0) + each
	return max(debt-time.Duration(b.rate.Burst)*each, 0), os.WriteFile(b.path, fmt.Appendf(nil, "%d %d\n", now, debt), 0o600)
}
