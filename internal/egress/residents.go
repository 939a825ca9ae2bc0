package egress

import (
	"maps"
	"sync"
)

// residents says which step each of the guest's own jobs is now serving. Those
// have negative numbers: the desktop, and each context's interpreter.
type residents struct {
	mu    sync.Mutex
	steps map[int]int // replaced and never changed, so an activity can keep it as it was
}

func (r *residents) now() map[int]int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.steps
}

// Assign has the traffic that such a job begins from now on belong to a step, or with 0 to none.
func (g *Gateway) Assign(job, step int) {
	r := &g.residents
	r.mu.Lock()
	defer r.mu.Unlock()
	steps := map[int]int{}
	maps.Copy(steps, r.steps)
	if steps[job] = step; step == 0 {
		delete(steps, job)
	}
	r.steps = steps
}
