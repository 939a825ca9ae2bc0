package preset

import (
	"context"
	"strings"

	"github.com/fumehood/fumehood/internal/policy"
)

func goModules(ctx context.Context) (policy.Preset, error) {
	c := client{preset: "@go", name: "go", env: []string{"GOTOOLCHAIN=local"}}
	var env map[string]string
	if err := c.askJSON(ctx, &env, "go", "env", "-json", "GOPROXY", "GOSUMDB", "GONOPROXY", "GONOSUMDB"); err != nil {
		return policy.Preset{}, err
	}
	var servers mirrors
	proxies := servers.addGoProxies(env["GOPROXY"])
	if len(servers) == 0 {
		return policy.Preset{}, c.noServer()
	}
	env["GOPROXY"], env["GOSUMDB"] = proxies, servers.addChecksumDatabase(env["GOSUMDB"])
	return servers.preset(env), nil
}

// addGoProxies keeps the separators, which say what failures lead on to the next.
func (m *mirrors) addGoProxies(list string) string {
	var public strings.Builder
	for list != "" {
		entry, separator := list, ""
		if at := strings.IndexAny(list, ",|"); at >= 0 {
			entry, separator = list[:at], list[at:at+1]
		}
		list = list[len(entry)+len(separator):]
		if entry = strings.TrimSpace(entry); entry == "direct" || entry == "off" {
			return public.String() + entry // go reads no further
		}
		if entry, ok := m.add(withScheme(entry)); ok {
			public.WriteString(entry + separator)
		}
	}
	return strings.TrimRight(public.String(), ",|")
}

// addChecksumDatabase reads "off", or NAME[+KEY] [URL].
func (m *mirrors) addChecksumDatabase(setting string) string {
	words := strings.Fields(setting)
	if len(words) == 0 || words[0] == "off" {
		return setting
	}
	if len(words) == 1 {
		name, _, _ := strings.Cut(words[0], "+")
		m.add(withScheme(name))
		return words[0]
	}
	address, _ := m.add(words[1])
	return strings.TrimSpace(words[0] + " " + address)
}

func withScheme(address string) string {
	if strings.Contains(address, ":/") {
		return address
	}
	return "https://" + address
}
