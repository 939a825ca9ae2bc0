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
