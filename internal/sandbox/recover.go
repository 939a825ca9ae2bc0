package sandbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/timeline"
)

func (m *Manager) recover(ctx context.Context) error {
	if err := os.MkdirAll(m.config.Home.Sandboxes(), 0o700); err != nil {
		return err
	}
	stored := map[*Box]status{}
	known := map[string]bool{}
	err := m.rows.each(func(r record, s status) {
		stored[m.newBox(r)], known[r.ID] = s, true
		m.config.Images.Hold(r.ID, r.Root)
	})
	if err != nil {
		return err
	}
	machines, err := m.sweep(ctx, known)
	if err != nil {
		return err
	}
	for b, status := range stored {
		if err := b.change(func() error { return b.recover(ctx, status, machines[b.ID]) }); err != nil {
			return fmt.Errorf("recover sandbox %s: %w", b.label(), err)
		}
	}
	return m.config.Images.Collect()
}

// sweep removes what has no row, processes first, and returns the other machines.
func (m *Manager) sweep(ctx context.Context, known map[string]bool) (map[string]driver.Machine, error) {
	machines := map[string]driver.Machine{}
	for _, tier := range m.config.Drivers {
		found, err := tier.Recover(ctx)
		if err != nil {
			return nil, err
		}
		for _, machine := range found {
			if known[machine.ID()] {
				machines[machine.ID()] = machine
			} else if err := machine.Stop(ctx, true); err != nil {
				slog.Error("stop a leftover sandbox", "sandbox", machine.ID(), "error", err)
			}
		}
	}
	folders, err := os.ReadDir(m.config.Home.Sandboxes())
	for _, folder := range folders {
		if known[folder.Name()] {
			continue
		}
		if err := removeTree(filepath.Join(m.config.Home.Sandboxes(), folder.Name())); err != nil {
			slog.Error("remove a leftover sandbox", "sandbox", folder.Name(), "error", err)
		}
	}
	return machines, err
}

// recover takes the stored state as the truth, as it is what a caller was told.
// machine is nil if the sandbox has none.
func (b *Box) recover(ctx context.Context, stored status, machine driver.Machine) (err error) {
	m := b.manager
	if b.log, err = timeline.Open(b.logPath()); err != nil {
		return err
	}
	if err := m.claimName(&b.record); err != nil {
		return err
	}
	if !stored.ExpiresAt.IsZero() && time.Now().After(stored.ExpiresAt) {
		defer func() { err = errors.Join(err, b.remove()) }()
	}
	if machine != nil && stored.State == api.Stopped {
		machine, err = nil, machine.Stop(ctx, false) // a start that was never acknowledged
	}
	if machine == nil && stored.State != api.Stopped {
		stored.State, stored.Reason = api.Stopped, "it ended while no daemon was watching, as at a reboot"
		err = m.rows.setStatus(b.ID, stored)
	}
	if err != nil {
		return err
	}
	b.show(stored)
	if machine != nil {
		features, err := m.config.Drivers[b.Spec.Tier].Probe(ctx)
		if err != nil {
			return err
		}
		b.adopt(machine, features)
		if err := machine.Freeze(ctx, stored.State == api.Paused); err != nil {
			slog.Warn("restore a sandbox's state", "sandbox", b.ID, "error", err)
		}
	}
	if err := b.recoverSteps(); err != nil {
		return err
	}
	m.publish(b)
	if b.Run != nil {
		time.AfterFunc(reattachGrace, b.removeIfAbandoned)
	}
	return nil
}

// recoverSteps watches the jobs that may still run, and ends the other steps.
func (b *Box) recoverSteps() error {
	for _, step := range b.log.Unfinished() {
		entry, err := b.log.Entry(step)
		if err != nil {
			return err
		}
		s := b.session
		if s == nil || entry.Action != api.ActionExec {
			b.end(lost(&entry.Beginning, api.Errorf(api.Unavailable, "the daemon stopped before the step ended")))
			continue
		}
		s.mu.Lock()
		j := s.track(&entry.Beginning)
		s.mu.Unlock()
		close(j.known)
		go j.await()
	}
	return nil
}
