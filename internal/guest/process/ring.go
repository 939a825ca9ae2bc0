package process

import (
	"sort"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/wire"
)

// What a ring holds at most.
const (
	ringBytes = 2 << 20
	ringRuns  = 1 << 14
	// smallRing is as far as a ring grows on the heap. Past that it is a mapping
	// of its own, which leaves no garbage to count against the memory limit.
	smallRing = 4 << 10
)

// ring keeps the newest bytes of two interleaved streams, by offset. It grows to
// its floor in any case, and past that while the sandbox's budget lasts.
type ring struct {
	floor  int
	budget *atomic.Int64 // bytes left

	data   []byte // the byte at offset n is data[n%len(data)]
	mapped bool
	runs   []run
	start  int64 // offset of the oldest byte kept
	end    int64
}

// run is a stretch of one stream, from the end of the run before it.
type run struct {
	end  int64
	kind wire.Kind
}

func (r *ring) append(kind wire.Kind, data []byte) {
	for len(data) > 0 {
		r.grow(len(data))
		size := copy(r.data[r.end%int64(len(r.data)):], data)
		r.end, data = r.end+int64(size), data[size:]
		if last := len(r.runs) - 1; last >= 0 && r.runs[last].kind == kind {
			r.runs[last].end = r.end
		} else {
			r.runs = append(r.runs, run{r.end, kind})
		}
	}
	r.start = max(r.start, r.end-int64(len(r.data)))
	for len(r.runs) > ringRuns || (len(r.runs) > 0 && r.runs[0].end <= r.start) {
		r.start, r.runs = max(r.start, r.runs[0].end), r.runs[1:]
	}
}

// grow makes room for up to size more bytes, in a ring that has not yet wrapped.
func (r *ring) grow(size int) {
	held := len(r.data)
	if r.end != int64(held) {
		return
	}
	want := min(held+size, ringBytes, max(r.floor, held+int(r.budget.Load())))
	if want <= held {
		return
	}
	if want > smallRing && !r.mapped {
		if mapping, err := unix.Mmap(-1, 0, ringBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON); err == nil {
			r.data, r.mapped = mapping[:copy(mapping, r.data)], true
		}
	}
	r.data = append(r.data, make([]byte, want-held)...)
	r.budget.Add(int64(held - want))
}

// free drops all that is kept. Nothing may be appended afterwards.
func (r *ring) free() {
	if r.budget.Add(int64(len(r.data))); r.mapped {
		_ = unix.Munmap(r.data[:ringBytes]) // it cannot fail
	}
	r.data, r.mapped, r.runs, r.start = nil, false, nil, r.end
}

// at returns bytes of one stream from offset, which must be kept, up to limit.
// They are valid until the ring next changes.
func (r *ring) at(offset, limit int64) (wire.Kind, []byte) {
	run, size := r.runs[r.runAt(offset)], int64(len(r.data))
	from := offset % size
	return run.kind, r.data[from:min(from+min(run.end, limit)-offset, size)]
}

func (r *ring) runAt(offset int64) int {
	return sort.Search(len(r.runs), func(i int) bool { return r.runs[i].end > offset })
}

// shareFrom returns how much of the ring's floor what follows offset takes.
func (r *ring) shareFrom(offset int64) float64 {
	return max(float64(r.end-offset)/float64(r.floor), float64(len(r.runs)-r.runAt(offset))/ringRuns)
}
