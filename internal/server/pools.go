package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

func (s *Server) poolRoutes() {
	answer(s, creating(operation("POST /v1/pools", "createPool", "Keep sandboxes ready")), s.createPool)
	list(s, operation("GET /v1/pools", "listPools", "List pools"), s.listPools)
	answer(s, operation("GET /v1/pools/{pool}", "getPool", "Describe a pool"), s.getPool)
	perform(s, operation("DELETE /v1/pools/{pool}", "removePool", "Remove a pool and the sandboxes that wait in it"), s.removePool)
}

// PoolPath is the input of a route on one pool, or a part of it.
type PoolPath struct {
	Pool string `path:"pool" doc:"The pool's name."`
}

func (s *Server) createPool(ctx context.Context, in *struct{ Body api.PoolSpec }) (api.Pool, error) {
	return s.config.Sandboxes.CreatePool(ctx, callerOf(ctx), in.Body)
}

func (s *Server) listPools(ctx context.Context, _ *struct{}) ([]api.Pool, error) {
	return s.config.Sandboxes.Pools(callerOf(ctx)), nil
}

type getPoolInput struct {
	PoolPath
	Wait bool `query:"wait" doc:"Answer once it is full, or has a problem."`
}

func (s *Server) getPool(ctx context.Context, in *getPoolInput) (api.Pool, error) {
	return s.config.Sandboxes.Pool(ctx, callerOf(ctx), in.Pool, in.Wait)
}

func (s *Server) removePool(ctx context.Context, in *PoolPath) error {
	return s.config.Sandboxes.RemovePool(callerOf(ctx), in.Pool)
}
