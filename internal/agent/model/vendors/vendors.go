// Package vendors finds the model that a name stands for.
package vendors

import (
	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/agent/model"
)

// Open reads the vendor's usual variables through getenv.
func Open(name string, _ func(string) string) (model.Model, model.Endpoint, error) {
	return nil, model.Endpoint{}, api.Errorf(api.Unsupported, "no vendor has the model %q", name)
}
