package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/sandbox"
)

func (s *Server) execRoutes() {
	answer(s, operation("POST /v1/run", "run", "Run a command in a throwaway sandbox"), collected(s.run))
	stream(s, operation("POST /v1/run/stream", "runStream", "Run a command in a throwaway sandbox, and stream its events"), failedEvent, s.run)
	answer(s, operation("POST /v1/sandboxes/{box}/exec", "exec", "Run a command"), collected(s.exec))
	stream(s, operation("POST /v1/sandboxes/{box}/exec/stream", "execStream", "Run a command, and stream its events"), failedEvent, s.exec)
}

func failedEvent(failure *api.Error) api.Event { return api.Event{Error: failure} }

// collected makes a handler that answers with what a stream adds up to.
func collected[In any](events func(context.Context, *In, func(api.Event) error) error) func(context.Context, *In) (api.Result, error) {
	return func(ctx context.Context, in *In) (api.Result, error) {
		return sandbox.Collect(func(emit sandbox.Emit) error { return events(ctx, in, emit) })
	}
}

// Idempotent is embedded in the input of a route that runs a command.
type Idempotent struct {
	Key string `header:"Idempotency-Key" doc:"The same as idempotency_key in the body."`
}

func (i Idempotent) fill(command *api.Command) error {
	switch {
	case command.IdempotencyKey == "":
		command.IdempotencyKey = i.Key
	case i.Key != "" && i.Key != command.IdempotencyKey:
		return api.Errorf(api.Invalid, "the Idempotency-Key header differs from idempotency_key in the body")
	}
	return nil
}

type runInput struct {
	Idempotent
	Body *api.Run
}

// run relies on huma having read the body to its end. Only then does net/http
// cancel ctx when the client goes away, which is what removes the sandbox.
func (s *Server) run(ctx context.Context, in *runInput, emit func(api.Event) error) error {
	run := orZero(in.Body)
	if err := in.fill(&run.Command); err != nil {
		return err
	}
	return s.config.Sandboxes.Run(ctx, callerOf(ctx), run, emit)
}

type execInput struct {
	BoxPath
	Idempotent
	Body api.Command
}

func (s *Server) exec(ctx context.Context, in *execInput, emit func(api.Event) error) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	if err := in.fill(&in.Body); err != nil {
		return err
	}
	return box.Exec(ctx, in.Body, emit)
}
