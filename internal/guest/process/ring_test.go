package process

import (
	"math/rand/v2"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/internal/wire"
)

func TestRingKeepsTheNewestBytesOfEachStreamInOrder(t *testing.T) {
	// Large writes reach a limit on bytes, and tiny ones the limit on runs.
	for _, c := range []struct{ writes, largest, budget, holds int }{
		{300, wire.MaxData, 2 * ringBytes, ringBytes},
		{300, wire.MaxData, 100_001, 100_001},
		{300, wire.MaxData, 0, backgroundFloor},
		{4 * ringRuns, 2, ringBytes, ringBytes},
	} {
		random := rand.New(rand.NewPCG(3, 4))
		r := ring{floor: backgroundFloor, budget: new(atomic.Int64)}
		r.budget.Store(int64(c.budget))
		var written []byte
		var kinds []wire.Kind
		for range c.writes {
			kind, from := []wire.Kind{wire.KindData, wire.KindStderr}[random.IntN(2)], len(written)
			for range 1 + random.IntN(c.largest) {
				written, kinds = append(written, byte(random.Uint32())), append(kinds, kind)
			}
			r.append(kind, written[from:])
		}
		if r.end != int64(len(written)) || r.start == 0 || len(r.data) > c.holds || len(r.runs) > ringRuns {
			t.Fatalf("holds %d to %d of %d, in %d bytes and %d runs", r.start, r.end, len(written), len(r.data), len(r.runs))
		}
		if r.end-r.start < int64(c.holds) && len(r.runs) < ringRuns {
			t.Fatalf("dropped more than it had to: holds %d bytes in %d runs", r.end-r.start, len(r.runs))
		}
		for offset := r.start; offset < r.end; {
			kind, data := r.at(offset, r.end)
			for _, b := range data {
				if b != written[offset] || kind != kinds[offset] {
					t.Fatalf("offset %d has %d of stream %d, want %d of %d", offset, b, kind, written[offset], kinds[offset])
				}
				offset++
			}
		}
		if r.free(); r.budget.Load() != int64(c.budget) {
			t.Errorf("the budget went from %d to %d", c.budget, r.budget.Load())
		}
	}
}
