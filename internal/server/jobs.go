package server

import (
	"context"
	"io"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/sandbox"
)

// JobPath is the input of a route beneath a job, or a part of it.
type JobPath struct {
	BoxPath
	Job int `path:"job" minimum:"1" doc:"The job's id."`
}

func (s *Server) jobRoutes() {
	const job = "/v1/sandboxes/{box}/jobs/{job}"
	list(s, operation("GET /v1/sandboxes/{box}/jobs", "listJobs", "List its commands, running and ended"), onBox(s, (*sandbox.Box).Jobs))
	answer(s, operation("GET "+job, "getJob", "Describe a job"), s.getJob)
	stream(s, operation("GET "+job+"/output", "getOutput", "Stream a job's output"), failedEvent, s.getOutput)
	perform(s, uploading(operation("POST "+job+"/stdin", "sendStdin", "Write to a job's standard input"), "application/octet-stream"), s.sendStdin)
	perform(s, operation("POST "+job+"/signal", "signalJob", "Send a signal to a job"), s.signalJob)
	perform(s, operation("POST "+job+"/resize", "resizeJob", "Change the size of a job's terminal"), s.resizeJob)
}

func (s *Server) getJob(ctx context.Context, in *JobPath) (api.Job, error) {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return api.Job{}, err
	}
	return box.Job(ctx, in.Job)
}

type outputInput struct {
	JobPath
	Offset int64 `query:"offset" minimum:"0" doc:"Skip this many bytes, of both streams together."`
	Follow bool  `query:"follow" doc:"Go on until the job ends."`
}

func (s *Server) getOutput(ctx context.Context, in *outputInput, emit func(api.Event) error) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.Output(ctx, in.Job, in.Offset, in.Follow, emit)
}

type stdinInput struct {
	JobPath
	Upload
	Offset int64 `query:"offset" minimum:"-1" default:"-1" doc:"How many bytes were sent before, which makes a repeat harmless. -1 appends."`
	Close  bool  `query:"close" doc:"No more input follows."`
}

func (s *Server) sendStdin(ctx context.Context, in *stdinInput) error {
	data, err := io.ReadAll(io.LimitReader(in.body, int64(api.MaxRequest)+1))
	if err != nil {
		return api.Errorf(api.Invalid, "read the request's body: %v", err)
	}
	if api.Size(len(data)) > api.MaxRequest {
		return tooLarge()
	}
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.Input(ctx, in.Job, in.Offset, data, in.Close)
}

type signalInput struct {
	JobPath
	Body api.Signal
}

func (s *Server) signalJob(ctx context.Context, in *signalInput) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.Signal(ctx, in.Job, in.Body.Signal)
}

type resizeInput struct {
	JobPath
	Body api.TerminalSize
}

func (s *Server) resizeJob(ctx context.Context, in *resizeInput) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	return box.Resize(ctx, in.Job, in.Body)
}
