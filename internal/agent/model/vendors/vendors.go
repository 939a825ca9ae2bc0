// Package vendors finds the model that a name stands for.
package vendors

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"
	"unicode"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
	"github.com/fumehood/fumehood/internal/agent/model/claude"
	"github.com/fumehood/fumehood/internal/agent/model/compatible"
	"github.com/fumehood/fumehood/internal/agent/model/gemini"
	"github.com/fumehood/fumehood/internal/agent/model/openai"
)

type vendor struct {
	name    string
	models  *regexp.Regexp // the names that need no prefix
	keys    []string       // variables, of which the first that is set counts
	baseURL string         // a variable
	open    func(model.Endpoint) (model.Model, error)
}

var known = []vendor{
	{"gemini", regexp.MustCompile(`^gemini-`), []string{"GOOGLE_API_KEY", "GEMINI_API_KEY"}, "GOOGLE_GEMINI_BASE_URL", gemini.New},
	{"claude", regexp.MustCompile(`^claude-`), []string{"ANTHROPIC_API_KEY"}, "ANTHROPIC_BASE_URL", claude.New},
	{"openai", regexp.MustCompile(`^(gpt-\d|o\d+(-|$)|computer-use-preview)`), []string{"OPENAI_API_KEY"}, "OPENAI_BASE_URL", openai.New},
}

var anyOther = vendor{"compatible", nil, []string{"OPENAI_API_KEY"}, "OPENAI_BASE_URL", compatible.New}

// Open takes NAME or VENDOR/NAME, and reads the vendor's usual variables through getenv.
func Open(name string, getenv func(string) string) (model.Model, model.Endpoint, error) {
	v, bare := find(name)
	at := model.Endpoint{Vendor: v.name, Model: bare, BaseURL: strings.TrimSpace(getenv(v.baseURL))}
	for _, variable := range v.keys {
		at.Key = cmp.Or(at.Key, strings.TrimSpace(getenv(variable)))
	}
	if err := v.check(name, at); err != nil {
		return nil, model.Endpoint{}, err
	}
	opened, err := v.open(at)
	return opened, at, err
}

// find leaves any other prefix in the name, as in "Qwen/Qwen3-VL-8B-Instruct".
func find(name string) (_ vendor, bare string) {
	for _, v := range known {
		if bare, prefixed := strings.CutPrefix(name, v.name+"/"); prefixed || v.models.MatchString(name) {
			return v, bare
		}
	}
	return anyOther, strings.TrimPrefix(name, anyOther.name+"/")
}

func (v vendor) check(name string, at model.Endpoint) error {
	const example = "such as http://localhost:11434/v1"
	isOther := v.name == anyOther.name
	switch {
	case at.Model == "" || strings.ContainsFunc(at.Model, unicode.IsControl):
		return api.Errorf(api.Invalid, "%.80q is not a model's name", name)
	case isOther && at.BaseURL == "" && name == at.Model:
		return api.Errorf(api.Invalid, "no vendor is known for the model %.80q", name).
			WithHint("put gemini/, claude/ or openai/ before it; or, for an OpenAI-compatible server, set %s to its address, %s", v.baseURL, example)
	case isOther && at.BaseURL == "":
		return api.Errorf(api.Invalid, "the model %.80q needs a server", name).WithHint("set %s to its address, %s", v.baseURL, example)
	case at.BaseURL != "" && !isWebAddress(at.BaseURL): // which is not quoted, since it may have a password
		return api.Errorf(api.Invalid, "%s is not an http or https URL", v.baseURL).WithHint("write it whole, from http:// or https:// on")
	case !isOther && at.Key == "" && at.BaseURL != "" && v.baseURL == anyOther.baseURL:
		return api.Errorf(api.Invalid, "the model %.80q needs a key", name).
			WithHint("set %s; or, for a server that has only chat completions: --model %s/%s", v.keys[0], anyOther.name, name)
	case !isOther && at.Key == "":
		return api.Errorf(api.Invalid, "the model %.80q needs a key", name).WithHint("set %s", strings.Join(v.keys, " or "))
	case strings.ContainsFunc(at.Key, unicode.IsControl):
		return api.Errorf(api.Invalid, "the key in %s has a line break or another control character", strings.Join(v.keys, " or "))
	}
	return nil
}

func isWebAddress(text string) bool {
	address, err := url.Parse(text)
	return err == nil && address.Host != "" && (address.Scheme == "http" || address.Scheme == "https")
}
