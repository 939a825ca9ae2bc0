package policyfile_test

import (
	"reflect"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy/policyfile"
)

const tiersYAML = `tiers:
  floor: gvisor
  tight_from: 5
  microvm_from: 16
  gvisor_from_distrust: 3
  tight_limits: {memory: 256m, cpus: 0.5, pids: 64}
  tools:
    curl: {distrust: 3, sensitivity: 2}
    g++: {complexity: 4}
`

func TestTiersAreReadInAnySpelling(t *testing.T) {
	want := api.TierPolicy{
		Floor: api.GVisor, TightFrom: 5, MicroVMFrom: 16, GVisorFromDistrust: 3,
		TightLimits: api.TightLimits{Memory: 256 * api.MiB, CPUs: 0.5, Pids: 64},
		Tools:       map[string]api.Scores{"curl": {Distrust: 3, Sensitivity: 2}, "g++": {Complexity: 4}},
	}
	const loose = `{"Tiers": {"floor": " gVisor", "tightFrom": "5", "microVMFrom": 16.0, "gvisor-from-distrust": 3,
		"tight_limits": {"memory": "256MiB", "CPUs": "0.5", "pids": 64},
		"tools": {"Curl": {"Distrust": 3, "sensitivity": 2, "complexity": 0}, "g++": {"complexity": 4}}}}`
	for _, text := range []string{tiersYAML, loose} {
		if got, err := policyfile.Parse("p", []byte(text)); err != nil || !reflect.DeepEqual(got.Tiers, want) {
			t.Errorf("%s: got %+v, %v", text, got.Tiers, err)
		}
	}
}
