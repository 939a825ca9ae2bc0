package policyfile

import (
	"reflect"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// checkTiers is [check] for the keys under tiers.
func checkTiers(key string, value any) error {
	// In the API zero asks for the default, which is not what someone who wrote it means.
	positive := []string{"tight_from", "microvm_from", "gvisor_from_distrust", "memory", "cpus", "pids"}
	if slices.Contains(positive, key) && reflect.ValueOf(value).IsZero() {
		return invalid("%s must be above zero", key).WithHint("leave it out for the default")
	}
	var alone api.TierPolicy
	switch key {
	case "floor":
		if alone.Floor = value.(api.Tier); strings.TrimSpace(string(alone.Floor)) == "" { // as a template leaves it, with a variable unset
			return invalid("floor is empty").WithHint("name a tier, or leave it out for none")
		}
	case "tight_from", "microvm_from":
		alone.TightFrom = value.(int)
	case "gvisor_from_distrust":
		alone.GVisorFromDistrust = value.(int)
	case "memory":
		alone.TightLimits.Memory = value.(api.Size)
	case "cpus":
		alone.TightLimits.CPUs = value.(float64)
	case "pids":
		alone.TightLimits.Pids = value.(int)
	case "distrust", "sensitivity", "complexity":
		return policy.CheckRisk(api.Risk{Scores: api.Scores{Distrust: value.(int)}}, api.AutoTier)
	case "tools":
		alone.Tools, _ = value.(map[string]api.Scores) // or it is one tool's scores
	}
	_, err := policy.CleanTiers(alone)
	return err
}
