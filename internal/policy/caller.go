// Package policy makes decisions: data in, verdict out. It touches nothing.
package policy

import "github.com/fumehood/fumehood/api"

// Caller is who is asking. The zero value may do nothing.
type Caller struct {
	Tenant string
	Admin  bool
}

// Operator is whoever can open the daemon's Unix socket.
var Operator = Caller{Tenant: api.DefaultTenant, Admin: true}

// Sees decides whether an object of the given tenant exists for the caller.
// Being an admin opens no other tenant's objects.
func (c Caller) Sees(tenant string) bool { return c.Tenant != "" && c.Tenant == tenant }

// NeedsAdmin refuses what is named unless the caller is an admin.
func (c Caller) NeedsAdmin(what string) error {
	if c.Admin {
		return nil
	}
	return api.Errorf(api.Forbidden, "%s needs an admin token", what).
		WithHint("the operator makes one with: fumehood token create --admin")
}
