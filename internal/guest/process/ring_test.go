package process

import (
	"math/rand/v2"
	"testing"

	"github.com/fumehood/fumehood/internal/wire"
)

func TestRingKeepsTheNewestBytesOfEachStreamInOrder(t *testing.T) {
	// Large writes reach the limit on bytes, and tiny ones the limit on runs.
	for _, c := range []struct{ writes, largest int }{{300, wire.MaxData}, {4 * ringRuns, 2}} {
		random := rand.New(rand.NewPCG(3, 4))
		var r ring
		var written []byte
		var kinds []wire.Kind
		for range c.writes {
			kind, from := []wire.Kind{wire.KindData, wire.KindStderr}[random.IntN(2)], len(written)
			for range 1 + random.IntN(c.largest) {
				written, kinds = append(written, byte(random.Uint32())), append(kinds, kind)
			}
			r.append(kind, written[from:])
		}
		if r.end != int64(len(written)) || r.start == 0 || len(r.data) > ringBytes || len(r.runs) > ringRuns {
			t.Fatalf("holds %d to %d of %d, in %d bytes and %d runs", r.start, r.end, len(written), len(r.data), len(r.runs))
		}
		if r.end-r.start < ringBytes && len(r.runs) < ringRuns {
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
	}
}
