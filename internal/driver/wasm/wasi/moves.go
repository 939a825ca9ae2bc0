package wasi

import (
	"slices"

	"github.com/fumehood/fumehood/internal/driver/wasm/meter"
)

// fill is a long memory.fill, with a check between its pieces.
func (p *Process) fill(a args) {
	all := p.at(a.u32(0), a.u32(2))
	for piece := range slices.Chunk(all, meter.LongMove) {
		p.Host.Check()
		piece[0] = byte(a[1])
		for done := 1; done < len(piece); done *= 2 {
			copy(piece[done:], piece[:done])
		}
	}
}

// move is a long memory.copy. It starts at the end that an overlap would overwrite.
func (p *Process) move(a args) {
	to, from := p.at(a.u32(0), a.u32(2)), p.at(a.u32(1), a.u32(2))
	for done := 0; done < len(to); done += meter.LongMove {
		p.Host.Check()
		start, end := done, min(done+meter.LongMove, len(to))
		if a.u32(0) > a.u32(1) {
			start, end = len(to)-end, len(to)-start
		}
		copy(to[start:end], from[start:end])
	}
}
