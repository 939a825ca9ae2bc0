package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
	"github.com/fumehood/fumehood/internal/timeline"
)

const bare = "fork and exec"

func execNative(l *lab) ([]row, error) {
	return l.execAgainst(api.Native, 2000, bare, l.command("/bin/true"), 2)
}

func execGVisor(l *lab) (rows []row, err error) {
	runscExec, stop, err := l.runscExec()
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, stop()) }()
	return l.execAgainst(api.GVisor, 100, "runsc exec", runscExec, 0.5)
}

func (l *lab) execAgainst(tier api.Tier, turns int, peerName string, peerWork func() error, target float64) ([]row, error) {
	box, err := l.createAndRun(api.Spec{Tier: tier})
	if err != nil {
		return nil, err
	}
	ours, peer, err := alternate(turns, func() error { return l.runTrue(box) }, nil, peerWork)
	if err != nil {
		return nil, err
	}
	return ratio(fmt.Sprintf("API: exec true in a running sandbox, %s", tier), ours.median(), peerName, peer.median(), target), box.Remove(l.ctx)
}

// decideAndRecord calls what the daemon calls for a command, since from outside
// this part cannot be told from the rest.
func decideAndRecord(l *lab) ([]row, error) {
	log := timeline.New(filepath.Join(l.dir, "timeline.jsonl"))
	caller, command := policy.Operator, api.Command{Argv: []string{"python3", "-m", "pytest", "-x"}, Env: map[string]string{"CI": "1"}}
	ours, peer, err := alternate(2000, func() error {
		if err := policy.CheckCommand(&command); err != nil || !caller.Sees(api.DefaultTenant) {
			return errors.Join(err, api.Forbidden)
		}
		beginning := timeline.Beginning{Action: api.ActionExec, Argv: command.Argv, StartedAt: time.Now().UTC()}
		if err := log.Begin(&beginning); err != nil {
			return err
		}
		return log.End(&timeline.Ending{Step: beginning.Step, Duration: time.Millisecond, ExitCode: new(0)})
	}, l.ctx.Err, l.command("/bin/true"))
	if err != nil {
		return nil, err
	}
	return ratio("Decide and record one action, p95", ours.percentile(95), bare, peer.median(), 0.1), nil
}
