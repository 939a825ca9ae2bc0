package main

import (
	"fmt"

	"github.com/fumehood/fumehood/api"
)

// trivialCell takes the description of a sandbox, which the daemon has at hand,
// as the API's own round trip.
func trivialCell(l *lab) ([]row, error) {
	box, err := l.createAndRun(api.Spec{Env: map[string]string{"FUMEHOOD_IPYTHON": "0"}})
	if err != nil {
		return nil, err
	}
	ours, peer, err := alternate(2000, func() error {
		result, err := box.Python(l.ctx, "1 + 1")
		if err == nil && (result.Text == nil || *result.Text != "2") {
			err = fmt.Errorf("the cell gave %+v", result)
		}
		return err
	}, nil, func() error {
		_, err := box.Info(l.ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return []row{{
		work: "API: a trivial cell on plain CPython", ours: ms(ours.median()), peer: "a round trip " + ms(peer.median()),
		figure: (ours.median() - peer.median()).Seconds() * 1000, target: 1, unit: " ms more",
	}}, box.Remove(l.ctx)
}
