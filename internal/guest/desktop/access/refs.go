package access

import (
	"slices"
	"strconv"
	"sync"

	"github.com/fumehood/fumehood/api"
)

// maxRefs bounds what a long-lived program, such as a browser, leaves behind.
const maxRefs = 10 * api.MaxElements

// refs names objects, and never gives a name twice.
type refs struct {
	mu       sync.Mutex
	byObject map[object]*named
	byRef    map[string]*named
	issued   int
	clock    int // counts the uses
}

type named struct {
	object
	ref, window string
	lastUse     int
}

func (r *refs) name(o object, window string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	n := r.byObject[o]
	if n == nil {
		if r.byObject == nil {
			r.byObject, r.byRef = map[object]*named{}, map[string]*named{}
		}
		r.issued++
		n = &named{object: o, ref: "e" + strconv.Itoa(r.issued)}
		r.byObject[o], r.byRef[n.ref] = n, n
	}
	r.clock++
	n.window, n.lastUse = window, r.clock
	return n.ref
}

func (r *refs) find(ref string) (named, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := r.byRef[ref]; n != nil {
		return *n, true
	}
	return named{}, false
}

// keepOnly forgets the objects of all other programs and, if there are still too
// many, those that were seen longest ago.
func (r *refs) keepOnly(programs []program) {
	r.mu.Lock()
	defer r.mu.Unlock()
	crowded := len(r.byRef) > maxRefs
	for _, n := range r.byRef {
		alive := slices.ContainsFunc(programs, func(p program) bool { return p.root.Owner == n.Owner })
		if !alive || crowded && n.lastUse < r.clock-maxRefs/2 {
			delete(r.byRef, n.ref)
			delete(r.byObject, n.object)
		}
	}
}
