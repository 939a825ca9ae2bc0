package client

import (
	"context"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// Network returns the sandbox's network policy.
func (b Box) Network(ctx context.Context) (api.NetworkPolicy, error) {
	return fetch[api.NetworkPolicy](ctx, b.client, request{method: http.MethodGet, path: b.route("/network")})
}

// SetNetwork replaces the sandbox's network policy, and returns the new one.
func (b Box) SetNetwork(ctx context.Context, policy api.NetworkPolicy) (api.NetworkPolicy, error) {
	return fetch[api.NetworkPolicy](ctx, b.client, request{method: http.MethodPut, path: b.route("/network"), json: policy})
}

// ChangeNetwork edits the sandbox's network policy, and returns the new one.
func (b Box) ChangeNetwork(ctx context.Context, change api.NetworkChange) (api.NetworkPolicy, error) {
	return fetch[api.NetworkPolicy](ctx, b.client, request{method: http.MethodPatch, path: b.route("/network"), json: change})
}

// NetworkEvents returns the sandbox's look-ups, connections and requests, oldest first.
func (b Box) NetworkEvents(ctx context.Context) ([]api.NetworkEvent, error) {
	return fetch[[]api.NetworkEvent](ctx, b.client, request{method: http.MethodGet, path: b.route("/network/events")})
}

// Approvals returns the requests and connections that wait for a person.
func (c *Client) Approvals(ctx context.Context) ([]api.Approval, error) {
	return fetch[[]api.Approval](ctx, c, request{method: http.MethodGet, path: "/v1/approvals"})
}

// Ask puts a question among the approvals, and waits for a person. tell gets it once it is listed.
func (b Box) Ask(ctx context.Context, question api.Question, tell func(api.Approval)) (api.Answer, error) {
	lines, err := b.client.openLines(ctx, request{method: http.MethodPost, path: b.route("/questions"), json: question})
	if err != nil {
		return api.Answer{}, err
	}
	defer lines.close()
	for {
		var event api.QuestionEvent
		switch err := lines.next(ctx, &event); {
		case err != nil:
			return api.Answer{}, b.client.explain(ctx, err)
		case event.Error != nil:
			return api.Answer{}, event.Error
		case event.Answer != nil:
			return *event.Answer, nil
		case event.Waiting != nil:
			tell(*event.Waiting)
		}
	}
}

// Approve lets one of those go on. It needs the scope to approve.
func (c *Client) Approve(ctx context.Context, id string) error {
	return c.do(ctx, request{method: http.MethodPost, path: "/v1/approvals/" + segment(id) + "/approve"})
}

// Deny refuses one of those, and shows the command any reason. It needs the scope to approve.
func (c *Client) Deny(ctx context.Context, id, reason string) error {
	return c.do(ctx, request{method: http.MethodPost, path: "/v1/approvals/" + segment(id) + "/deny", json: api.Refusal{Reason: reason}})
}
