package preset

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// mirrors gathers the servers that a client's settings name, each as HOST:PORT.
type mirrors []string

// add allows downloads from the server of a URL, and returns the URL as a sandbox
// may see it: with no user, password or query. It reports false for one that is
// not of an HTTP server, or is on loopback, which in a sandbox is the sandbox's own.
func (m *mirrors) add(text string) (public string, ok bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil {
		return "", false
	}
	port, web := map[string]string{"http": "80", "https": "443"}[u.Scheme]
	host, err := policy.ParseHost(u.Hostname())
	if !web || err != nil || host.Name == "localhost" || host.Addr.IsLoopback() {
		return "", false
	}
	server, err := policy.CleanEntry(net.JoinHostPort(host.String(), cmp.Or(u.Port(), port)))
	if err != nil {
		return "", false
	}
	if !slices.Contains(*m, server) {
		*m = append(*m, server)
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String(), true
}

// addAll returns those that add takes.
func (m *mirrors) addAll(texts []string) (public []string) {
	for _, text := range texts {
		if text, ok := m.add(text); ok {
			public = append(public, text)
		}
	}
	return public
}

// preset leaves out the variables that are empty.
func (m *mirrors) preset(env map[string]string) policy.Preset {
	preset := policy.Preset{Internal: true, Env: env}
	for name, value := range env {
		if value == "" {
			delete(env, name)
		}
	}
	for _, server := range *m {
		preset.Rules = append(preset.Rules, api.Rule{Action: api.Allow, Host: server, DownloadOnly: true})
	}
	return preset
}
