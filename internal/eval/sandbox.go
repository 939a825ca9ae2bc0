package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
	"github.com/fumehood/fumehood/internal/eval/task"
)

// specOf adds a task's wishes to the operator's, which come first.
func (e *Evaluation) specOf(t *task.Task) api.Spec {
	spec := e.Spec
	spec.Image, spec.Resolution = cmp.Or(spec.Image, t.Sandbox.Image), cmp.Or(spec.Resolution, t.Sandbox.Resolution)
	spec.Desktop = spec.Desktop || t.Sandbox.Desktop
	spec.Env = merged(t.Sandbox.Env, spec.Env)
	spec.Rules, spec.Record = slices.Concat(spec.Rules, t.Mocks), spec.Record || len(t.Mocks) > 0
	return spec
}

func merged(base, over map[string]string) map[string]string {
	sum := maps.Collect(maps.All(base))
	maps.Copy(sum, over)
	return sum
}

// createForAgent makes the sandbox that the agent gets.
func (r *run) createForAgent(ctx context.Context) (_ api.Sandbox, err error) {
	spec, replay := r.specOf(r.task), r.Replay
	if r.task.Sandbox.Replay != "" {
		replay = r.task.Path(r.task.Sandbox.Replay)
	}
	if replay != "" {
		if spec.Replay, err = r.recordings.upload(ctx, r.Daemon, replay); err != nil {
			return api.Sandbox{}, fmt.Errorf("replay %s: %w", replay, err)
		}
	}
	return r.create(ctx, spec)
}

// create makes a sandbox of the evaluation's. Its lifetime is for when this process is killed.
func (r *run) create(ctx context.Context, spec api.Spec) (api.Sandbox, error) {
	spec.Labels = merged(spec.Labels, map[string]string{label: r.id})
	spec.TTL = cmp.Or(spec.TTL, r.timeout()+r.task.Check.Timeout.Value+api.Duration(3*choreLimit))
	// A call that was cancelled could still make it, after the last sweep.
	return r.Daemon.Create(context.WithoutCancel(ctx), spec)
}

func (r *run) remove(ctx context.Context, box api.Sandbox) {
	_ = r.Daemon.Box(box.ID).Remove(context.WithoutCancel(ctx)) // the sweep tries again, and reports
}

// recordings uploads each file once, and again if an evaluation outlasts the upload.
type recordings struct {
	turn     sync.Mutex
	uploaded map[string]api.Recording
}

func (r *recordings) upload(ctx context.Context, daemon *client.Client, path string) (id string, err error) {
	r.turn.Lock()
	defer r.turn.Unlock()
	if known := r.uploaded[path]; time.Until(known.ExpiresAt) > choreLimit {
		return known.ID, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	recording, err := daemon.UploadRecording(ctx, file)
	if r.uploaded == nil {
		r.uploaded = map[string]api.Recording{}
	}
	r.uploaded[path] = recording
	return recording.ID, err
}
