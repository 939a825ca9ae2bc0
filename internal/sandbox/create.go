package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/timeline"
)

// Create makes a sandbox and starts it. On failure nothing of it is left.
func (m *Manager) Create(ctx context.Context, caller policy.Caller, spec api.Spec) (*Box, error) {
	return m.create(ctx, caller, spec, nil)
}

func (m *Manager) create(ctx context.Context, caller policy.Caller, spec api.Spec, run *runRecord) (_ *Box, err error) {
	warnings, err := m.admit(ctx, caller, &spec)
	if err != nil {
		return nil, err
	}
	network, err := m.admitNetwork(ctx, caller, &spec, api.NetworkPolicy{Mode: spec.Network, NetworkRules: spec.NetworkRules}, nil)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(network.Policy.Allow, func(entry string) bool { return strings.Split(entry, ":")[0] == "localhost" }) {
		warnings = append(warnings, "inside, localhost is the sandbox's own; for the host's, use --add-host host.test=127.0.0.1 --allow host.test:PORT")
	}
	spec.NetworkRules = api.NetworkRules{}
	b := m.newBox(record{ID: newID(), Tenant: caller.Tenant, Spec: spec, CreatedAt: time.Now().UTC(), Warnings: warnings, Run: run})
	b.log = timeline.New(b.logPath())
	if err := m.claimName(&b.record); err != nil {
		return nil, err
	}
	b.life.Lock()
	defer b.life.Unlock()
	defer func() {
		if err != nil {
			m.withdraw(&b.record)
			err = errors.Join(err, b.destroy(errRemoved))
		}
	}()

	if b.Root, err = m.config.Images.Acquire(ctx, caller, spec.Image, b.ID); err != nil {
		return nil, err
	}
	if err := os.Mkdir(b.dir, 0o700); err != nil {
		return nil, err
	}
	if err := b.equipNetwork(caller, network); err != nil {
		return nil, err
	}
	if err := b.boot(ctx); err != nil {
		return nil, err
	}
	status := status{State: api.Running, Network: network}
	if spec.TTL > 0 {
		status.ExpiresAt = time.Now().UTC().Add(time.Duration(spec.TTL))
	}
	if err := m.rows.add(&b.record, status); err != nil {
		return nil, err
	}
	b.show(status)
	m.publish(b)
	return b, nil
}

func newID() string {
	var id [6]byte
	_, _ = rand.Read(id[:]) // it never fails
	return hex.EncodeToString(id[:])
}
