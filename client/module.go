package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"

	"github.com/fumehood/fumehood/api"
)

// EnsureModule uploads a WebAssembly module unless the daemon has it, and waits
// while that compiles it. A command on the wasm tier can then name its digest.
func (c *Client) EnsureModule(ctx context.Context, binary []byte) (api.Module, error) {
	hash := sha256.Sum256(binary)
	module, err := fetch[api.Module](ctx, c, request{method: http.MethodGet, path: "/v1/modules/sha256:" + hex.EncodeToString(hash[:])})
	if !errors.Is(err, api.NotFound) {
		return module, err
	}
	return fetch[api.Module](ctx, c, request{method: http.MethodPost, path: "/v1/modules", raw: bytes.NewReader(binary)})
}
