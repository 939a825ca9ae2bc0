package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

// SecretPath is the input of a route of one secret, or a part of it.
type SecretPath struct {
	Name string `path:"name" doc:"Also that of the variable which holds its placeholder."`
}

func (s *Server) secretRoutes() {
	answer(s, operation("PUT /v1/secrets/{name}", "setSecret", "Store a secret"), s.setSecret)
	list(s, operation("GET /v1/secrets", "listSecrets", "List secrets, without their values"), s.listSecrets)
	perform(s, operation("DELETE /v1/secrets/{name}", "removeSecret", "Remove a secret"), s.removeSecret)
}

type setSecretInput struct {
	SecretPath
	Body api.SecretSpec
}

func (s *Server) setSecret(ctx context.Context, in *setSecretInput) (api.Secret, error) {
	return s.config.Secrets.Set(callerOf(ctx), in.Name, in.Body)
}

func (s *Server) listSecrets(ctx context.Context, _ *struct{}) ([]api.Secret, error) {
	return s.config.Secrets.List(callerOf(ctx)), nil
}

func (s *Server) removeSecret(ctx context.Context, in *SecretPath) error {
	return s.config.Secrets.Remove(callerOf(ctx), in.Name)
}
