package image

import (
	"cmp"
	"net"
	"net/url"
	"path"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/fumehood/fumehood/api"
)

// A mirror is asked for a registry's images before the registry is.
type mirror struct {
	of  string // the registry, as go-containerregistry spells it
	url *url.URL
}

func parseMirrors(settings []string) ([]mirror, error) {
	var mirrors []mirror
	for i, setting := range settings {
		of, address, named := strings.Cut(strings.TrimSpace(setting), "=")
		if !named {
			of, address = name.DefaultRegistry, of
		}
		const hint = "write https://HOST[/PREFIX] for Docker Hub, or REGISTRY=https://HOST[/PREFIX]"
		if strings.Contains(setting, "@") { // so not repeated in the message
			return nil, api.Errorf(api.Invalid, "registry mirror %d has credentials in its URL", i+1).WithHint("give them to: docker login")
		}
		registry, registryErr := name.NewRegistry(of, name.StrictValidation)
		u, err := url.Parse(address)
		if registryErr != nil || err != nil || u.Hostname() == "" || u.RawQuery != "" || (u.Scheme != "https" && u.Scheme != "http") {
			return nil, api.Errorf(api.Invalid, "%q is not a registry mirror", setting).WithHint(hint)
		}
		mirrors = append(mirrors, mirror{of: registry.RegistryStr(), url: u})
	}
	return mirrors, nil
}

// A source is one place that may have an image.
type source struct {
	repository name.Repository
	trusted    string // a mirror's HOST:PORT, which the address guard lets through
	plainText  bool   // a mirror that was named with http://
}

// sources returns the places to ask for a repository, in order.
func (l *Library) sources(repository name.Repository) []source {
	var sources []source
	for _, m := range l.mirrors {
		if m.of != repository.RegistryStr() {
			continue
		}
		port, options := "443", []name.Option(nil)
		if m.url.Scheme == "http" {
			port, options = "80", []name.Option{name.Insecure}
		}
		if registry, err := name.NewRegistry(m.url.Host, options...); err == nil {
			sources = append(sources, source{
				repository: registry.Repo(path.Join(strings.Trim(m.url.Path, "/"), repository.RepositoryStr())),
				trusted:    net.JoinHostPort(m.url.Hostname(), cmp.Or(m.url.Port(), port)),
				plainText:  m.url.Scheme == "http",
			})
		}
	}
	return append(sources, source{repository: repository})
}
