package egress

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fumehood/fumehood/internal/wire"
)

const keptNotices = 50

// notices are the recent denials that programs inside can read, oldest first.
type notices struct {
	mu      sync.Mutex
	lines   []blocked
	version int

	posting sync.Mutex
	posted  int // the version that the sandbox has
}

// notify returns once the denial can be read inside. Those that come while one
// is being written share the next write.
func (l *link) notify(denial blocked) {
	n := &l.gateway.notices
	n.mu.Lock()
	n.lines = slices.DeleteFunc(n.lines, func(earlier blocked) bool {
		return earlier.Denial == denial.Denial || (earlier.ofLookup() && earlier.host == denial.host)
	})
	n.lines = append(n.lines[max(0, len(n.lines)+1-keptNotices):], denial)
	n.version++
	mine := n.version
	n.mu.Unlock()

	n.posting.Lock()
	defer n.posting.Unlock()
	if n.posted >= mine {
		return
	}
	var text []byte
	n.mu.Lock()
	for _, line := range n.lines {
		text = fmt.Appendf(text, "%s\t%s\trule: %s\t%s\n", line.at.UTC().Format(time.RFC3339), line.Target, line.Rule, strings.Join(strings.Fields(line.Hint), " "))
	}
	n.posted = n.version
	n.mu.Unlock()
	l.askGuest(func(ctx context.Context) {
		_ = l.guest.Post(ctx, &wire.Post{Name: wire.DenialsPost}, text) // a sandbox that fills the folder only blinds itself
	})
}
