package daemon

import (
	"context"
	"fmt"

	"github.com/fumehood/fumehood/internal/egress"
	"github.com/fumehood/fumehood/internal/policy/policyfile"
	"github.com/fumehood/fumehood/internal/secret"
)

// openEgress takes the operator's policy from a file, if one is named.
func openEgress(ctx context.Context, policyPath string, secrets *secret.Store) (*egress.Proxy, error) {
	config := egress.Config{Secrets: secrets, Upstream: egress.UpstreamFromEnvironment()}
	if policyPath != "" {
		floor, err := policyfile.Read(policyPath)
		if err != nil {
			return nil, err
		}
		if config.Floor, err = egress.Settle(ctx, floor.Network, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", policyPath, err)
		}
	}
	return egress.NewProxy(config), nil
}
