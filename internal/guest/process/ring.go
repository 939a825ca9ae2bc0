package process

import (
	"sort"

	"github.com/fumehood/fumehood/internal/wire"
)

// What a ring holds at most.
const (
	ringBytes = 2 << 20
	ringRuns  = 1 << 16
)

// ring keeps the newest bytes of two interleaved streams, by offset.
type ring struct {
	data  []byte // grows to ringBytes; the byte at offset n is data[n%ringBytes]
	runs  []run
	start int64 // offset of the oldest byte kept
	end   int64
}

// run is a stretch of one stream, from the end of the run before it.
type run struct {
	end  int64
	kind wire.Kind
}

func (r *ring) append(kind wire.Kind, data []byte) {
	for len(data) > 0 {
		size := min(len(data), ringBytes-len(r.data))
		if size > 0 {
			r.data = append(r.data, data[:size]...)
		} else {
			size = copy(r.data[r.end%ringBytes:], data)
		}
		r.end, data = r.end+int64(size), data[size:]
		if last := len(r.runs) - 1; last >= 0 && r.runs[last].kind == kind {
			r.runs[last].end = r.end
		} else {
			r.runs = append(r.runs, run{r.end, kind})
		}
	}
	r.start = max(r.start, r.end-ringBytes)
	for len(r.runs) > ringRuns || (len(r.runs) > 0 && r.runs[0].end <= r.start) {
		r.start, r.runs = max(r.start, r.runs[0].end), r.runs[1:]
	}
}

// at returns bytes of one stream from offset, which must be kept, up to limit.
// They are valid until the next append.
func (r *ring) at(offset, limit int64) (wire.Kind, []byte) {
	run := r.runs[r.runAt(offset)]
	from := offset % ringBytes
	return run.kind, r.data[from:min(from+min(run.end, limit)-offset, ringBytes)]
}

func (r *ring) runAt(offset int64) int {
	return sort.Search(len(r.runs), func(i int) bool { return r.runs[i].end > offset })
}

// shareFrom returns how much of the ring, from 0 to 1, what follows offset takes.
func (r *ring) shareFrom(offset int64) float64 {
	return max(float64(r.end-offset)/ringBytes, float64(len(r.runs)-r.runAt(offset))/ringRuns)
}
