package egress

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/egress/preset"
	"github.com/fumehood/fumehood/internal/policy"
)

// Settings are a clean policy, and what its presets stood for when it was set.
type Settings struct {
	Policy  api.NetworkPolicy        `json:"policy"`
	Presets map[string]policy.Preset `json:"presets,omitempty"`
}

// Settle finds out what the presets of a clean policy stand for, unless that is known.
func Settle(ctx context.Context, network api.NetworkPolicy, known map[string]policy.Preset) (Settings, error) {
	settings := Settings{Policy: network, Presets: map[string]policy.Preset{}}
	for _, name := range policy.Presets(&network.NetworkRules) {
		meaning, isKnown := known[name]
		if !isKnown {
			var err error
			if meaning, err = preset.Resolve(ctx, name); err != nil {
				return Settings{}, err
			}
		}
		settings.Presets[name] = meaning
	}
	return settings, nil
}

// rules are a sandbox's settings and the operator's, ready for use.
type rules struct {
	*policy.Network
	secrets    []string
	presets    map[string]policy.Preset
	askTimeout time.Duration
}

func (g *Gateway) compile(own Settings) *rules {
	if !own.Policy.Mode.Proxied() {
		return &rules{Network: new(policy.Network)}
	}
	floor := g.proxy.config.Floor
	presets := map[string]policy.Preset{}
	maps.Copy(presets, own.Presets)
	maps.Copy(presets, floor.Presets)
	return &rules{
		Network: policy.NewNetwork(own.Policy, floor.Policy, presets, g.sandbox.Replay),
		secrets: slices.Compact(slices.Sorted(slices.Values(slices.Concat(own.Policy.Secrets, floor.Policy.Secrets)))),
		presets: presets, askTimeout: askTimeout(own.Policy, floor.Policy),
	}
}
