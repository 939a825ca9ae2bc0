package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

func (s *Server) moduleRoutes() {
	answer(s, creating(uploading(operation("POST /v1/modules", "uploadModule", "Upload and compile a WebAssembly module"), "application/wasm")), s.uploadModule)
	answer(s, operation("GET /v1/modules/{digest}", "getModule", "Ask whether a module is still cached"), s.getModule)
}

func (s *Server) uploadModule(ctx context.Context, in *struct{ Upload }) (api.Module, error) {
	if err := s.config.Sandboxes.AdmitModule(callerOf(ctx)); err != nil {
		return api.Module{}, err
	}
	return s.config.Modules.Add(ctx, callerOf(ctx).Tenant, in.body)
}

type moduleInput struct {
	Digest string `path:"digest"`
}

func (s *Server) getModule(ctx context.Context, in *moduleInput) (api.Module, error) {
	return s.config.Modules.Find(callerOf(ctx).Tenant, in.Digest)
}
