package build

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/image"
	"github.com/fumehood/fumehood/internal/policy"
)

const (
	followerLag = 1024    // events that a slow follower may be behind before it misses some
	outputTail  = 2 << 10 // bytes that a failure shows
)

// A sharedBuild is the build of a built-in image, for all who want it. It goes on
// if they leave, so that a client with a short timeout gets there by asking again.
type sharedBuild struct {
	name string
	done chan struct{}
	err  error // set before done closes

	mu        sync.Mutex
	followers []chan api.BuildEvent
	step      *api.BuildStep // the latest
	tail      []byte         // of its output
}

// awaitBuiltin implements [image.BuildBuiltin].
func (b *Builder) awaitBuiltin(ctx context.Context, caller policy.Caller, pull api.Pull, report func(api.BuildEvent)) error {
	events := make(chan api.BuildEvent, followerLag)
	shared, err := b.join(caller, pull, events)
	if shared == nil {
		return err
	}
	defer shared.leave(events)
	for {
		select {
		case event := <-events:
			report(event)
		case <-shared.done:
			for range len(events) {
				report(<-events)
			}
			return shared.err
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// join sends events the progress of the image's build, which it starts if need
// be. It returns nil if there is nothing to wait for.
func (b *Builder) join(caller policy.Caller, pull api.Pull, events chan api.BuildEvent) (*sharedBuild, error) {
	// The build may do only what its first caller may.
	owner := policy.Caller{Tenant: image.BuiltinTenant, Admin: caller.Admin}
	b.mu.Lock()
	defer b.mu.Unlock()
	shared := b.underWay[pull.Ref]
	switch {
	case shared != nil:
		shared.follow(events)
		return shared, nil
	case pull.IfMissing && b.config.Images.Has(owner, pull.Ref): // one has just ended
		return nil, nil
	case b.ctx.Err() != nil:
		return nil, api.Errorf(api.Unavailable, "the daemon is stopping")
	}
	shared = &sharedBuild{name: pull.Ref, done: make(chan struct{}), followers: []chan api.BuildEvent{events}}
	b.underWay[pull.Ref] = shared
	b.workers.Go(func() {
		defer close(shared.done)
		shared.err = shared.explain(b.buildBuiltin(b.ctx, owner, pull.Ref, shared.report))
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.underWay, pull.Ref)
	})
	return shared, nil
}

func (s *sharedBuild) follow(events chan api.BuildEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.followers = append(s.followers, events); s.step != nil {
		events <- api.BuildEvent{Step: s.step}
	}
}

func (s *sharedBuild) leave(events chan api.BuildEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.followers = slices.DeleteFunc(s.followers, func(follower chan api.BuildEvent) bool { return follower == events })
}

func (s *sharedBuild) report(event api.BuildEvent) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if event.Step != nil {
		if event.Step.Of == "" { // or it is of the image beneath
			event.Step.Of = s.name
		}
		s.step, s.tail = event.Step, nil
	}
	event.Output = slices.Clone(event.Output)
	s.tail = append(s.tail, event.Output...)
	s.tail = s.tail[max(len(s.tail)-outputTail, 0):]
	for _, follower := range s.followers {
		select {
		case follower <- event:
		default: // nobody holds up the others
		}
	}
}

// explain adds the step's last output, since a plain create has shown none.
func (s *sharedBuild) explain(err error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		return nil
	case len(s.tail) == 0 || (s.step != nil && s.step.Of != s.name):
		return fmt.Errorf("build the image %s: %w", s.name, err)
	}
	return fmt.Errorf("build the image %s: %w, after:\n%s", s.name, err, strings.ToValidUTF8(strings.TrimSpace(string(s.tail)), ""))
}
