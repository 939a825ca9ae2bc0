package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

// ApprovalPath is the input of a route beneath an approval, or a part of it.
type ApprovalPath struct {
	ID string `path:"id" doc:"The approval's id."`
}

func (s *Server) approvalRoutes() {
	list(s, operation("GET /v1/approvals", "listApprovals", "List the requests that wait for a person"), s.listApprovals)
	perform(s, operation("POST /v1/approvals/{id}/approve", "approve", "Let one go on (approver)"), s.approve)
	perform(s, operation("POST /v1/approvals/{id}/deny", "deny", "Refuse one (approver)"), s.deny)
	failed := func(failure *api.Error) api.QuestionEvent { return api.QuestionEvent{Error: failure} }
	stream(s, operation("POST /v1/sandboxes/{box}/questions", "ask", "Ask a person, and wait for the answer"), failed, s.ask)
}

func (s *Server) ask(ctx context.Context, in *bodyInput[api.Question], emit func(api.QuestionEvent) error) error {
	box, err := s.find(ctx, in.BoxPath)
	if err != nil {
		return err
	}
	answer, err := box.Ask(ctx, orZero(in.Body), func(waiting api.Approval) error { return emit(api.QuestionEvent{Waiting: &waiting}) })
	if err != nil {
		return err
	}
	return emit(api.QuestionEvent{Answer: &answer})
}

func (s *Server) listApprovals(ctx context.Context, _ *struct{}) ([]api.Approval, error) {
	return s.config.Egress.Approvals(callerOf(ctx)), nil
}

func (s *Server) approve(ctx context.Context, in *ApprovalPath) error {
	return s.config.Egress.Approve(callerOf(ctx), in.ID)
}

type denyInput struct {
	ApprovalPath
	Body *api.Refusal
}

func (s *Server) deny(ctx context.Context, in *denyInput) error {
	return s.config.Egress.Deny(callerOf(ctx), in.ID, orZero(in.Body).Reason)
}
