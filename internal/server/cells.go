package server

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/sandbox"
)

func (s *Server) cellRoutes() {
	const box = "/v1/sandboxes/{box}"
	failed := func(failure *api.Error) api.CellEvent { return api.CellEvent{Error: failure} }
	answer(s, operation("POST "+box+"/python", "python", "Run a cell of code, in a context whose state lasts"), s.collectCell)
	stream(s, operation("POST "+box+"/python/stream", "pythonStream", "Run a cell of code, and stream its events"), failed, s.runCell)
	answer(s, creating(operation("POST "+box+"/contexts", "createContext", "Start an interpreter")), s.createContext)
	list(s, operation("GET "+box+"/contexts", "listContexts", "List contexts"), s.listContexts)
	answer(s, operation("POST "+box+"/contexts/{context}/interrupt", "interruptContext", "Interrupt the running cell, and keep the variables"),
		s.onContext((*sandbox.Box).InterruptContext))
	answer(s, operation("POST "+box+"/contexts/{context}/restart", "restartContext", "Replace a context's interpreter"),
		s.onContext((*sandbox.Box).RestartContext))
	perform(s, operation("DELETE "+box+"/contexts/{context}", "removeContext", "Remove a context"), s.removeContext)

	// No tag makes huma describe an object that may be null.
	for _, schema := range []string{"CellResult", "CellOutcome"} {
		properties := s.api.OpenAPI().Components.Schemas.Map()[schema].Properties
		failure := properties["error"]
		properties["error"] = &huma.Schema{Description: failure.Description, AnyOf: []*huma.Schema{{Ref: failure.Ref}, {Type: "null"}}}
	}
}

type cellInput struct {
	BoxPath
	Body api.Cell
}

func (s *Server) runCell(ctx context.Context, in *cellInput, emit func(api.CellEvent) error) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.RunCell(ctx, in.Body, emit)
}

func (s *Server) collectCell(ctx context.Context, in *cellInput) (api.CellResult, error) {
	var collector api.CellCollector
	err := s.runCell(ctx, in, collector.Add)
	return collector.Result(), err
}

type createContextInput struct {
	BoxPath
	Body *api.ContextSpec
}

func (s *Server) createContext(ctx context.Context, in *createContextInput) (api.Context, error) {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return api.Context{}, err
	}
	return box.CreateContext(ctx, orZero(in.Body))
}

func (s *Server) listContexts(ctx context.Context, in *BoxPath) ([]api.Context, error) {
	box, err := s.find(ctx, *in)
	if err != nil {
		return nil, err
	}
	return box.Contexts(ctx)
}

type contextInput struct {
	BoxPath
	Context string `path:"context" doc:"The context's name."`
}

func (s *Server) onContext(do func(*sandbox.Box, context.Context, string) (api.Context, error)) func(context.Context, *contextInput) (api.Context, error) {
	return func(ctx context.Context, in *contextInput) (api.Context, error) {
		box, err := s.find(ctx, in.BoxPath)
		if err != nil {
			return api.Context{}, err
		}
		return do(box, ctx, in.Context)
	}
}

func (s *Server) removeContext(ctx context.Context, in *contextInput) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.RemoveContext(ctx, in.Context)
}
