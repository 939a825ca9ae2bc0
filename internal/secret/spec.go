package secret

import (
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

const (
	minValue     = 4 // bytes; a shorter one would be found in every reply
	maxHosts     = 64
	maxFields    = 64
	maxFieldName = 255
)

// binding is one of a secret's hosts.
type binding struct {
	policy.Pattern
	plainText bool
}

func parseBinding(text string) (binding, error) {
	pattern, err := policy.ParsePattern(text)
	switch {
	case err != nil:
		return binding{}, err
	case pattern.Everything():
		return binding{}, api.Errorf(api.Invalid, "a secret cannot go to every host, as %.80q says", text).
			WithHint("name the hosts that need it, such as api.example.com or '*.example.com'")
	case pattern.Scheme != "" && pattern.Scheme != "http" && pattern.Scheme != "https":
		return binding{}, api.Errorf(api.Invalid, "a secret goes only into HTTP requests, and not over %.20q", pattern.Scheme).
			WithHint("give the host alone: %s", pattern)
	}
	b := binding{Pattern: pattern, plainText: pattern.Scheme == "http"}
	if b.plainText && b.Port == 0 {
		b.Port = 80
	}
	return b, nil
}

func (b binding) String() string {
	if b.plainText {
		return "http://" + strings.TrimSuffix(b.Pattern.String(), ":80")
	}
	return b.Pattern.String()
}

// cleanUse checks a use, and returns it in its clean form with its hosts parsed.
func cleanUse(use api.SecretUse) (api.SecretUse, []binding, error) {
	if len(use.Hosts) == 0 {
		return use, nil, api.Errorf(api.Invalid, "a secret needs a host to go to").WithHint("add --host HOST")
	}
	if len(use.Hosts) > maxHosts || len(use.Fields) > maxFields {
		return use, nil, api.Errorf(api.TooLarge, "a secret has at most %d hosts and %d fields", maxHosts, maxFields)
	}
	clean := api.SecretUse{Fields: slices.Clone(use.Fields), Exclusive: use.Exclusive}
	var bindings []binding
	for _, host := range use.Hosts {
		b, err := parseBinding(host)
		if err != nil {
			return use, nil, err
		}
		if !slices.Contains(clean.Hosts, b.String()) {
			clean.Hosts, bindings = append(clean.Hosts, b.String()), append(bindings, b)
		}
	}
	for _, field := range use.Fields {
		if err := policy.CheckPathPattern(field.Path); err != nil {
			return use, nil, err
		}
		if field.Name == "" || len(field.Name) > maxFieldName {
			return use, nil, api.Errorf(api.Invalid, "the field on %.80q needs a name of 1 to %d bytes", field.Path, maxFieldName)
		}
	}
	return clean, bindings, nil
}

func checkValue(value string) error {
	switch {
	case value == "":
		return api.Errorf(api.Invalid, "the secret's value is empty")
	case len(value) > int(api.MaxSecret):
		return api.Errorf(api.TooLarge, "a secret's value is at most %s", api.MaxSecret)
	case len(strings.TrimSpace(value)) < minValue:
		return api.Errorf(api.Invalid, "the secret's value is under %d bytes, too short to tell from the rest of a reply", minValue)
	}
	return nil
}
