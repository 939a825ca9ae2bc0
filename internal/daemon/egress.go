package daemon

import (
	"context"
	"fmt"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/egress"
	"github.com/fumehood/fumehood/internal/policy/policyfile"
	"github.com/fumehood/fumehood/internal/secret"
)

// readPolicy returns the operator's, which is empty if no file is named.
func readPolicy(path string) (api.Policy, error) {
	if path == "" {
		return api.Policy{}, nil
	}
	return policyfile.Read(path)
}

// openEgress takes the network's part of the policy that was read at policyPath.
func openEgress(ctx context.Context, policyPath string, floor api.NetworkPolicy, secrets *secret.Store) (*egress.Proxy, error) {
	config := egress.Config{Secrets: secrets, Upstream: egress.UpstreamFromEnvironment()}
	if policyPath != "" {
		var err error
		if config.Floor, err = egress.Settle(ctx, floor, nil); err != nil {
			return nil, fmt.Errorf("%s: %w", policyPath, err)
		}
	}
	return egress.NewProxy(config), nil
}
