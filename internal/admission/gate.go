// Package admission decides when a sandbox may start, and how many a tenant may have.
package admission

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
)

// recheck is how often a queue that waits for memory looks at it again.
const recheck = 100 * time.Millisecond

// Gate lets a few starts through at a time, while the host has memory to spare.
// Tenants with starts waiting take turns.
type Gate struct {
	Slots    int           // starts at once
	Queue    int           // starts that may wait, of each tenant
	Patience time.Duration // how long each may
	// Shortage says why the host has no memory to spare, or is empty.
	Shortage func() string

	mu       sync.Mutex
	inside   int
	queues   map[string][]chan struct{}
	turns    []string // the tenants that have a queue, the next first
	watching bool
}

// Enter waits for a start's turn. The caller calls leave when the sandbox has started.
func (g *Gate) Enter(ctx context.Context, tenant string) (leave func(), err error) {
	g.mu.Lock()
	if len(g.turns) == 0 && g.inside < g.Slots && g.Shortage() == "" {
		g.inside++
		g.mu.Unlock()
		return g.leave, nil
	}
	if len(g.queues[tenant]) >= g.Queue {
		g.mu.Unlock()
		return nil, g.busy("the queue of starts is full")
	}
	turn := g.enqueue(tenant)
	g.dispatch()
	g.mu.Unlock()

	select {
	case <-turn:
		return g.leave, nil
	case <-ctx.Done():
		err = context.Cause(ctx)
	case <-time.After(g.Patience):
		err = g.busy("the sandbox waited " + g.Patience.String() + " to start")
	}
	if !g.withdraw(tenant, turn) { // its turn came meanwhile
		g.leave()
	}
	return nil, err
}

// Waiting counts the starts in the queue.
func (g *Gate) Waiting() (count int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, queue := range g.queues {
		count += len(queue)
	}
	return count
}

func (g *Gate) busy(what string) error {
	failure := api.Errorf(api.Busy, "%s", what).WithHint("try again, or start fewer at once")
	failure.RetryAfter = 1
	if shortage := g.Shortage(); shortage != "" {
		failure.Message += ", and " + shortage
		failure.Hint, failure.RetryAfter = "remove or stop sandboxes, or give the daemon a smaller --memory-reserve", 5
	}
	return failure
}

func (g *Gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside--
	g.dispatch()
}

func (g *Gate) withdraw(tenant string, turn chan struct{}) (wasWaiting bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	i := slices.Index(g.queues[tenant], turn)
	if i < 0 {
		return false
	}
	if g.queues[tenant] = slices.Delete(g.queues[tenant], i, i+1); len(g.queues[tenant]) == 0 {
		delete(g.queues, tenant)
		g.turns = slices.DeleteFunc(g.turns, func(other string) bool { return other == tenant })
	}
	return true
}

// The rest need the lock.

func (g *Gate) enqueue(tenant string) chan struct{} {
	if g.queues == nil {
		g.queues = map[string][]chan struct{}{}
	}
	if len(g.queues[tenant]) == 0 {
		g.turns = append(g.turns, tenant)
	}
	turn := make(chan struct{})
	g.queues[tenant] = append(g.queues[tenant], turn)
	return turn
}

func (g *Gate) dispatch() {
	for len(g.turns) > 0 && g.inside < g.Slots {
		if g.Shortage() != "" {
			g.watchMemory()
			return
		}
		tenant := g.turns[0]
		queue := g.queues[tenant]
		close(queue[0])
		g.inside++
		if g.turns = g.turns[1:]; len(queue) > 1 {
			g.queues[tenant], g.turns = queue[1:], append(g.turns, tenant)
		} else {
			delete(g.queues, tenant)
		}
	}
}

func (g *Gate) watchMemory() {
	if g.watching {
		return
	}
	g.watching = true
	time.AfterFunc(recheck, func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.watching = false
		g.dispatch()
	})
}
