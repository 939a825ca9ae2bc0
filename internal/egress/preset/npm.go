package preset

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/internal/policy"
)

func npm(ctx context.Context) (policy.Preset, error) {
	c := client{preset: "@npm", name: "npm"}
	// With --json, npm would leave out a URL that has a password. Here it masks that.
	listing, err := c.ask(ctx, "npm", "config", "list", "--long", "--no-json", "--no-update-notifier", "--logs-max=0")
	if err != nil {
		return policy.Preset{}, err
	}
	settings := map[string]string{}
	for line := range strings.Lines(string(listing)) {
		var value string
		if key, quoted, _ := strings.Cut(line, " = "); json.Unmarshal([]byte(quoted), &value) == nil {
			settings[key] = value // a line that another overrules begins with ";"
		}
	}
	var servers mirrors
	registry, ok := servers.add(settings["registry"])
	if !ok {
		return policy.Preset{}, c.noServer()
	}
	env := map[string]string{
		"npm_config_registry": registry,
		"npm_config_audit":    "false", // it uploads the list of packages, which would be denied
	}
	var scopes strings.Builder
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		if !strings.HasPrefix(key, "@") || !strings.HasSuffix(key, ":registry") {
			continue
		}
		if registry, ok := servers.add(settings[key]); ok {
			env["npm_config_"+key] = registry
			scopes.WriteString(key + "=" + registry + "\n")
		}
	}
	preset := servers.preset(env)
	if scopes.Len() > 0 { // some shells drop variables with such names
		preset.Env["npm_config_globalconfig"] = posted + "npmrc"
		preset.Files = map[string]string{"npmrc": scopes.String()}
	}
	return preset, nil
}
