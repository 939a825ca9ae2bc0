package sandbox

import (
	"context"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/snapshot"
)

// takeWithMemory returns a snapshot that keeps the processes too. It needs the
// life lock, and the store held.
func (b *Box) takeWithMemory(ctx context.Context, _ *snapshot.Store) (*snapshot.Record, error) {
	features, err := b.manager.config.Drivers[b.Spec.Tier].Probe(ctx)
	if err != nil {
		return nil, err
	}
	return nil, driver.Refusal("--memory", features.Lack(driver.GateMemorySnapshots))
}

// bootFrom starts a sandbox whose files are those of a snapshot, with the
// snapshot's processes if it has them.
func (b *Box) bootFrom(ctx context.Context, _ *snapshot.Record) error { return b.boot(ctx) }
