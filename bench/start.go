package main

import (
	"errors"
	"fmt"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func createAndRun(l *lab) ([]row, error) {
	runc, err := l.runcRun()
	if err != nil {
		return nil, err
	}
	var box client.Box
	ours, peer, err := alternate(100, func() (err error) {
		box, err = l.createAndRun(api.Spec{})
		return err
	}, func() error { return box.Remove(l.ctx) }, runc)
	if err != nil {
		return nil, err
	}
	return ratio("API: create, run true, get the result", ours.median(), "runc run", peer.median(), 0.4), nil
}

// churn leaves no pause in which to finish work that was put off.
func churn(l *lab) ([]row, error) {
	const count = 500
	runc, err := l.runcRun()
	cycle := func() error {
		box, err := l.createAndRun(api.Spec{})
		if err != nil {
			return err
		}
		return box.Remove(l.ctx)
	}
	// The peer's are split around ours, so that a drift in load falls on both.
	var ours, peer samples
	for i := 0; i < 2*count && err == nil; i++ {
		if i >= count/2 && i < count/2+count {
			err = ours.time(cycle)
		} else {
			err = errors.Join(peer.time(runc), l.ctx.Err())
		}
	}
	if err != nil {
		return nil, err
	}
	rate := func(s samples) float64 { return count / s.total().Seconds() }
	return []row{{
		work: "500 of those back to back, with removal", ours: fmt.Sprintf("%.0f a second", rate(ours)),
		peer: fmt.Sprintf("runc run %.0f a second", rate(peer)), figure: rate(ours) / rate(peer), target: 2, atLeast: true, unit: "x",
	}}, nil
}

func commandLine(l *lab) ([]row, error) {
	runc, err := l.runcRun()
	if err != nil {
		return nil, err
	}
	ours, peer, err := alternate(100, l.command("fumehood", "run", "--", "true"), l.ctx.Err, runc)
	if err != nil {
		return nil, err
	}
	return ratio("fumehood run -- true", ours.median(), "runc run", peer.median(), 0.5), nil
}
