package sandbox

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

func (s *session) preload(context.Context, []string) error {
	return api.Errorf(api.Unsupported, "there is no interpreter yet")
}
