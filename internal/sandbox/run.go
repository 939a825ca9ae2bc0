package sandbox

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// reattachGrace is how long after a restart a run waits for its client.
const reattachGrace = 5 * time.Second

// Run runs a command in a throwaway sandbox, which is removed when the command
// ends or, unless that is in the background, when ctx does.
func (m *Manager) Run(ctx context.Context, caller policy.Caller, run api.Run, emit Emit) error {
	if len(run.Argv) > 0 {
		if err := policy.CheckCommand(&run.Command); err != nil {
			return err
		}
	}
	b := m.findRun(caller, run.IdempotencyKey)
	if b == nil {
		var err error
		if b, err = m.create(ctx, caller, run.Sandbox, &runRecord{Key: run.IdempotencyKey, Background: run.Background}); err != nil {
			return err
		}
	}
	if len(run.Argv) == 0 {
		run.Argv = b.Root.Command
	}
	return b.attend(emit, func(emit Emit) error {
		return b.Exec(ctx, run.Command, func(event api.Event) error {
			if event.Started != nil {
				event.Started.Warnings = m.unwarned(b.Warnings)
			}
			return emit(event)
		})
	})
}

// findRun returns the sandbox of a run with the idempotency key, while it lasts.
func (m *Manager) findRun(caller policy.Caller, key string) *Box {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.runs[name{caller.Tenant, key}]
}

func (m *Manager) unwarned(warnings []string) (fresh []string) {
	for _, warning := range warnings {
		if _, given := m.warned.LoadOrStore(warning, true); !given {
			fresh = append(fresh, warning)
		}
	}
	return fresh
}

// attend keeps a throwaway for as long as a client streams from it. The exit is
// held back until the sandbox is gone, so that whoever sees it finds nothing
// left, and the files of its mounts handed over.
func (b *Box) attend(emit Emit, stream func(Emit) error) error {
	if b.Run == nil {
		return stream(emit)
	}
	b.mu.Lock()
	b.clients++
	b.mu.Unlock()
	var exit *api.Outcome
	err := stream(func(event api.Event) error {
		if exit = event.Exit; exit != nil {
			return nil
		}
		return emit(event)
	})
	b.mu.Lock()
	b.clients--
	b.mu.Unlock()
	b.removeIfAbandoned()
	if err != nil || exit == nil {
		return err
	}
	return emit(api.Event{Exit: exit})
}

// removeIfAbandoned removes a throwaway that has no client, once any command
// that it runs in the background has ended.
func (b *Box) removeIfAbandoned() {
	b.mu.Lock()
	s, attended := b.session, b.clients > 0
	b.mu.Unlock()
	if attended || b.manager.leaving() {
		return // if the daemon is leaving, the client will find the next one
	}
	if s != nil && b.Run.Background {
		if j := s.job(s.ctx, 1); j != nil {
			go func() {
				<-j.done
				b.removeIfAbandoned()
			}()
			return
		}
	}
	if err := b.Remove(context.Background()); err != nil && !errors.Is(err, api.NotFound) {
		slog.Error("remove a throwaway sandbox", "sandbox", b.ID, "error", err)
	}
}
