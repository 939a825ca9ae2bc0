// Package secret keeps credentials outside sandboxes. A sandbox holds a
// placeholder, which is swapped for the value in requests to the secret's
// hosts; the value is turned back into the placeholder in their replies.
package secret

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// Secret is a value and where it may go. It never changes: setting its name
// again makes another.
type Secret struct {
	about    api.Secret
	bindings []binding
	broken   error // why the value cannot be read

	// Functions, because not even a printer that reflects looks into one.
	value     func() string
	spellings func() []spelling
}

func newSecret(about api.Secret, bindings []binding, value string) *Secret {
	about.Placeholder = api.Placeholder(about.Name)
	return &Secret{
		about:     about,
		bindings:  bindings,
		value:     func() string { return value },
		spellings: sync.OnceValue(func() []spelling { return spellingsOf(value, about.Placeholder) }),
	}
}

// Name is the secret's name.
func (s Secret) Name() string { return s.about.Name }

// Err says why the value cannot be read, if it cannot.
func (s Secret) Err() error { return s.broken }

func (s Secret) String() string { return s.about.Name }

// GoString gives only the name.
func (s Secret) GoString() string { return fmt.Sprintf("secret.Secret(%q)", s.about.Name) }

// LogValue gives only the name.
func (s Secret) LogValue() slog.Value { return slog.StringValue(s.about.Name) }

// MarshalJSON gives what the API shows.
func (s Secret) MarshalJSON() ([]byte, error) { return json.Marshal(s.about) }

func (s *Secret) boundTo(host policy.Host) bool {
	return slices.ContainsFunc(s.bindings, func(b binding) bool { return b.Matches(host) })
}

func (s *Secret) goesTo(to policy.Destination, overTLS bool) bool {
	return slices.ContainsFunc(s.bindings, func(b binding) bool {
		return b.Matches(to.Host) && (b.Port == 0 || b.Port == to.Port) && (overTLS || b.plainText)
	})
}

// Set is some of a sandbox's secrets.
type Set []*Secret

// BoundTo returns those that go to a host on any port. A server may repeat on
// one port what it was told on another, so all its replies are scrubbed of them.
func (set Set) BoundTo(host policy.Host) Set {
	var bound Set
	for _, s := range set {
		if s.boundTo(host) {
			bound = append(bound, s)
		}
	}
	return bound
}

// Exclusive reports whether a secret has this host and port refuse other credentials.
func (set Set) Exclusive(to policy.Destination) bool {
	return slices.ContainsFunc(set, func(s *Secret) bool { return s.about.Exclusive && s.goesTo(to, true) })
}
