package screen

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/flate"
)

// maxWorkers keeps a screenshot from taking every core of a large host.
const maxWorkers = 4

// worker is the memory with which one goroutine makes stripes.
type worker struct {
	deflater   *flate.Writer
	blended    []uint64
	scaled     [2][]byte // a row, and the one above it
	difference []byte
	filtered   []byte
}

// idle is no sync.Pool, which the garbage of a few screenshots would empty.
var idle = make(chan *worker, maxWorkers)

func hire() *worker {
	select {
	case w := <-idle:
		return w
	default:
		deflater, _ := flate.NewWriter(nil, flate.BestSpeed) // only a bad level fails
		return &worker{deflater: deflater}
	}
}

func (w *worker) rest() {
	select {
	case idle <- w:
	default:
	}
}

// inParallel calls do with each number below count.
func inParallel(count int, do func(w *worker, index int)) {
	var taken atomic.Int64
	work := func() {
		w := hire()
		defer w.rest()
		for next := int(taken.Add(1)); next <= count; next = int(taken.Add(1)) {
			do(w, next-1)
		}
	}
	var others sync.WaitGroup
	for range min(count, maxWorkers, runtime.GOMAXPROCS(0)) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}

// resized gives a buffer a length, with whatever content.
func resized[T any](buffer *[]T, length int) []T {
	*buffer = slices.Grow((*buffer)[:0], length)[:length]
	return *buffer
}
