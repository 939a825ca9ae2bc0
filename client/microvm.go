package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/fumehood/fumehood/api"
)

// SetUpMicroVM prepares the microvm tier's kernel from a Debian package. If deb is
// nil, the daemon fetches one from its machine's apt sources.
func (c *Client) SetUpMicroVM(ctx context.Context, deb io.Reader) (api.MicroVMSetup, error) {
	return fetch[api.MicroVMSetup](ctx, c, request{method: http.MethodPost, path: "/v1/microvm/setup", query: url.Values{}, raw: deb}.with("deb", deb != nil))
}
