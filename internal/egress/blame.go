package egress

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/wire"
)

// blamedJobs bounds the ledger, in which the denials of processes that outlive
// their job are never asked for.
const blamedJobs = api.MaxRunningJobs + 64

// blame keeps denials by job until the job ends.
type blame struct {
	mu        sync.Mutex
	undecided map[*source]struct{}
	byJob     map[int][]blocked // under 0, those of no known job
	held      map[*hold]struct{}
}

type blocked struct {
	api.Denial
	host string
	at   time.Time
}

// ofLookup holds for the denial of a name, which says less than that of a
// connection to it.
func (b blocked) ofLookup() bool { return b.Target == b.host }

func (b *blame) add(job int, denial blocked) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byJob[job] == nil && len(b.byJob) >= blamedJobs {
		jobs := slices.Sorted(maps.Keys(b.byJob))
		oldest, _ := slices.BinarySearch(jobs, 1) // past those that have no end
		delete(b.byJob, jobs[oldest%len(jobs)])
	}
	list := b.byJob[job]
	if job <= 0 { // these have no end, so they keep the latest
		list = slices.DeleteFunc(list, func(earlier blocked) bool { return earlier.Denial == denial.Denial })
		b.byJob[job] = append(list[max(0, len(list)+1-api.MaxDenials):], denial)
		return
	}
	b.byJob[job] = merge(list, denial)
}

// hold is something that waits for approval. If its job exits first, the result
// says that it was denied, and so it must then be withdrawn.
type hold struct {
	job      int
	denial   blocked
	withdraw func()
}

func (b *blame) hold(h *hold) (release func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held[h] = struct{}{}
	return func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.held, h)
	}
}

func merge(list []blocked, denial blocked) []blocked {
	if slices.ContainsFunc(list, func(b blocked) bool {
		return (b.Target == denial.Target && b.Rule == denial.Rule) || (denial.ofLookup() && b.host == denial.host)
	}) {
		return list
	}
	list = slices.DeleteFunc(list, func(b blocked) bool { return b.ofLookup() && b.host == denial.host })
	if len(list) < api.MaxDenials {
		list = append(list, denial)
	}
	return list
}

// Denials returns what was denied to a job that has exited, or has ended a cell. What
// was denied meanwhile to a socket of no known job is marked, unless this job was alone.
func (g *Gateway) Denials(job int, startedAt time.Time, alone bool) []api.Denial {
	if l := g.link.Load(); l != nil {
		l.tap.Flush()
		g.blame.awaitVerdicts()
	}
	var list []blocked
	if startedAt.Before(g.createdAt) {
		list = g.loggedDenials(job) // under an earlier daemon
	}
	b := &g.blame
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, denial := range b.byJob[job] {
		denial.Unattributed = job < 0 && denial.at.Before(startedAt) // an interpreter goes on between cells
		list = merge(list, denial)
	}
	delete(b.byJob, job)
	for h := range b.held {
		if h.job == job || (h.job == 0 && alone) {
			h.withdraw()
			list = merge(list, h.denial)
		}
	}
	for _, denial := range b.byJob[0] {
		if denial.Unattributed = !alone; denial.at.After(startedAt) {
			list = merge(list, denial)
		}
	}
	var denials []api.Denial
	for _, denial := range list {
		denials = append(denials, denial.Denial)
	}
	return denials
}

// DesktopDenials returns and forgets what was denied to the desktop's programs.
// They go on between steps, so what came before a step began is marked.
func (g *Gateway) DesktopDenials(startedAt time.Time) (denials []api.Denial) {
	b := &g.blame
	b.mu.Lock()
	defer b.mu.Unlock()
	var list []blocked
	for _, denial := range b.byJob[wire.DesktopJob] {
		denial.Unattributed = denial.at.Before(startedAt)
		list = merge(list, denial)
	}
	delete(b.byJob, wire.DesktopJob)
	for _, denial := range list {
		denials = append(denials, denial.Denial)
	}
	return denials
}

// awaitVerdicts is for a program that sent something and exited. Any other hears
// of a denial only after it was filed.
func (b *blame) awaitVerdicts() {
	b.mu.Lock()
	sources := slices.Collect(maps.Keys(b.undecided))
	b.mu.Unlock()
	if sources = slices.DeleteFunc(sources, func(s *source) bool { return !s.left() }); len(sources) == 0 {
		return
	}
	patience := time.After(guestPatience)
	for _, s := range sources {
		select {
		case <-s.verdict:
		case <-patience:
			return
		}
	}
}

func (g *Gateway) loggedDenials(job int) (list []blocked) {
	_ = g.journal.log.Snapshot()(func(event *api.NetworkEvent) { // what can be read is the best there is
		if event.Step != job || event.Verdict != api.Deny {
			return
		}
		to := policy.Destination{Host: policy.Host{Name: event.Host}, Port: uint16(event.Port)}
		target := to.String()
		switch {
		case event.Kind == api.Request:
			target = requestTarget(event.Method, event.URL)
		case event.Rule == tcpOnlyRule:
			target = packetTarget(event.Protocol, to)
		case event.Kind == api.Lookup:
			target = event.Host
		}
		list = merge(list, blocked{Denial: api.Denial{Kind: api.DeniedNetwork, Target: target, Rule: event.Rule, Hint: event.Hint}, host: event.Host})
	})
	return list
}
