// Package preset says what a name such as "@pip" stands for. The hosts of package
// registries come from this machine's own clients, so that its mirrors are used.
package preset

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/agnivade/levenshtein"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/wire"
)

// freshness is how long a client's answer is used. Asking takes up to a second.
const freshness = time.Minute

// posted is where a sandbox finds the files of a preset.
const posted = wire.PostFolder + "/"

var presets = map[string]func(context.Context) (policy.Preset, error){
	"@apt": cached(apt),
	"@pip": cached(pip),
	"@npm": cached(npm),
	"@go":  cached(goModules),

	// A fetch with git is a POST, so these cannot be held to downloads.
	"@github": overHTTPS("github.com", "api.github.com", "codeload.github.com",
		"raw.githubusercontent.com", "objects.githubusercontent.com", "release-assets.githubusercontent.com"),
	"@anthropic": overHTTPS("api.anthropic.com"),
	"@openai":    overHTTPS("api.openai.com"),
	"@gemini":    overHTTPS("generativelanguage.googleapis.com"),
}

// Resolve returns the preset of a clean name, which callers share and must not
// change. It fails with [api.Unsupported] if this machine has no such client, or
// if the client's settings name no server.
func Resolve(ctx context.Context, name string) (policy.Preset, error) {
	if resolve, known := presets[name]; known {
		return resolve(ctx)
	}
	names := slices.Sorted(maps.Keys(presets))
	nearest := slices.MinFunc(names, func(a, b string) int {
		return levenshtein.ComputeDistance(name, a) - levenshtein.ComputeDistance(name, b)
	})
	return policy.Preset{}, api.Errorf(api.Invalid, "there is no preset %.80q; the nearest is %s", name, nearest).
		WithHint("the presets are %s", strings.Join(names, ", "))
}

func overHTTPS(hosts ...string) func(context.Context) (policy.Preset, error) {
	return func(context.Context) (preset policy.Preset, _ error) {
		for _, host := range hosts {
			preset.Rules = append(preset.Rules, api.Rule{Action: api.Allow, Host: host + ":443"})
		}
		return preset, nil
	}
}

// cached keeps no failure, so that a mended setting counts at once.
func cached(resolve func(context.Context) (policy.Preset, error)) func(context.Context) (policy.Preset, error) {
	var mu sync.Mutex
	var latest policy.Preset
	var expires time.Time
	return func(ctx context.Context) (policy.Preset, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().Before(expires) {
			return latest, nil
		}
		preset, err := resolve(ctx)
		if err != nil {
			return policy.Preset{}, err
		}
		latest, expires = preset, time.Now().Add(freshness)
		return preset, nil
	}
}
