package server

import (
	"context"

	"github.com/fumehood/fumehood/api"
)

type pushInput struct {
	SnapshotPath
	Body api.Transfer
}

// transferRoutes are all POST, which keeps keys and passphrases out of URLs.
func (s *Server) transferRoutes() {
	answer(s, operation("POST /v1/snapshots/{snapshot}/push", "pushSnapshot", "Send a snapshot to a remote"), func(ctx context.Context, in *pushInput) (api.Transferred, error) {
		return s.config.Sandboxes.Push(ctx, callerOf(ctx), in.Snapshot, in.Body)
	})
	answer(s, creating(operation("POST /v1/remote/pull", "pullSnapshot", "Fetch a snapshot from a remote")), func(ctx context.Context, in *struct{ Body api.Transfer }) (api.Transferred, error) {
		return s.config.Sandboxes.Pull(ctx, callerOf(ctx), in.Body)
	})
	list(s, operation("POST /v1/remote/list", "listRemoteSnapshots", "List a remote's snapshots"), func(ctx context.Context, in *struct{ Body api.Remote }) ([]api.Snapshot, error) {
		return s.config.Sandboxes.RemoteSnapshots(ctx, callerOf(ctx), in.Body)
	})
}
