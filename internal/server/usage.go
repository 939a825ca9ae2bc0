package server

import (
	"context"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

func (s *Server) usageRoutes() {
	list(s, operation("GET /v1/usage", "getUsage", "List what sandboxes took, by tenant and hour"), s.getUsage)
	list(s, operation("GET /v1/quotas", "listQuotas", "List quotas, and what counts against them"), s.listQuotas)
	perform(s, operation("PUT /v1/quotas/{tenant}", "setQuota", "Set a tenant's quota (over the socket)"), s.setQuota)
	perform(s, operation("DELETE /v1/quotas/{tenant}", "removeQuota", "Remove a tenant's quota (over the socket)"), s.removeQuota)
}

// visibleTenant says whose figures the caller gets.
func visibleTenant(ctx context.Context) string {
	if visitorOf(ctx).local {
		return api.EveryTenant
	}
	return callerOf(ctx).Tenant
}

type usageInput struct {
	Since time.Time `query:"since" doc:"From the hour that has this moment."`
	Until time.Time `query:"until" doc:"Only hours that began before this."`
}

func (s *Server) getUsage(ctx context.Context, in *usageInput) ([]api.Usage, error) {
	return s.config.Sandboxes.Usage(visibleTenant(ctx), in.Since, in.Until)
}

func (s *Server) listQuotas(ctx context.Context, _ *struct{}) ([]api.Quota, error) {
	return s.config.Quotas.List(visibleTenant(ctx)), nil
}

// QuotaPath is the input of a route on one quota, or a part of it.
type QuotaPath struct {
	Tenant string `path:"tenant" doc:"A tenant, or '*' for each that has no quota of its own."`
}

// check keeps even an admin token from raising its own tenant's quota.
func (p QuotaPath) check(ctx context.Context) error {
	if !visitorOf(ctx).local {
		return api.Errorf(api.Forbidden, "no token can change a quota").WithHint("do it on the daemon's machine, over its socket")
	}
	if p.Tenant == api.EveryTenant {
		return nil
	}
	return policy.CheckTenant(p.Tenant)
}

type setQuotaInput struct {
	QuotaPath
	Body api.Allowance
}

func (s *Server) setQuota(ctx context.Context, in *setQuotaInput) error {
	if err := in.check(ctx); err != nil {
		return err
	}
	return s.config.Quotas.Set(in.Tenant, in.Body)
}

func (s *Server) removeQuota(ctx context.Context, in *QuotaPath) error {
	if err := in.check(ctx); err != nil {
		return err
	}
	return s.config.Quotas.Remove(in.Tenant)
}
