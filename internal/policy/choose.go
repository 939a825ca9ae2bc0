package policy

import (
	"cmp"
	"fmt"

	"github.com/fumehood/fumehood/api"
)

// Choose picks the tier of a request that leaves it to the scores. It does not
// know which tiers the host has, so it cannot step down to one.
func Choose(s Subject, tiers api.TierPolicy) *api.TierChoice {
	scores, factors := Score(s, tiers.Tools)
	choice := verdict(scores, s.FitsWasm, tiers)
	choice.Factors = factors
	return choice
}

func verdict(scores api.Scores, fitsWasm bool, tiers api.TierPolicy) *api.TierChoice {
	tight, microVM, gvisor := cmp.Or(tiers.TightFrom, tightFrom), cmp.Or(tiers.MicroVMFrom, microVMFrom), cmp.Or(tiers.GVisorFromDistrust, gvisorFromDistrust)
	choice := &api.TierChoice{Tier: api.Native, Scores: &scores}
	var why string
	switch total := scores.Total(); {
	case total >= microVM:
		choice.Tier, why = api.MicroVM, fmt.Sprintf("%d or more gets a microVM", microVM)
	case total >= tight:
		choice.Tight, why = true, fmt.Sprintf("%d or more gets tight limits", tight)
	case fitsWasm:
		choice.Tier, why = api.Wasm, fmt.Sprintf("under %d gets wasm where it can run", min(tight, microVM))
	default:
		why = fmt.Sprintf("under %d gets native where wasm may not do", min(tight, microVM))
	}
	if scores.Distrust >= gvisor && strength(choice.Tier) < strength(api.GVisor) {
		choice.Tier, why = api.GVisor, why+fmt.Sprintf("; distrust of %d or more gets at least gvisor", gvisor)
	}
	if strength(choice.Tier) < strength(tiers.Floor) {
		choice.Tier, why = tiers.Floor, why+"; the operator's floor is "+string(tiers.Floor)
	}
	choice.Reason = fmt.Sprintf("%s; %s", scores, why)
	return choice
}

// Tighten gives limits the tight ones as defaults, and refuses any above those.
// host has what a sandbox would get otherwise, which tightening must not raise.
func Tighten(limits api.Limits, tight api.TightLimits, host api.Limits) (api.Limits, error) {
	memory, cpus, pids := cmp.Or(tight.Memory, tightMemory), cmp.Or(tight.CPUs, tightCPUs), cmp.Or(tight.Pids, tightPids)
	if max(limits.Memory, limits.MemorySoft) > memory || limits.CPUs > cpus || limits.Pids > pids {
		return limits, api.Errorf(api.Forbidden, "the tight limits are at most %s of memory, %v cpus and %d pids", memory, cpus, pids).
			WithHint("ask for no more than that, or name a tier")
	}
	limits.Memory = cmp.Or(limits.Memory, max(min(memory, host.Memory), limits.MemorySoft))
	limits.CPUs, limits.Pids = cmp.Or(limits.CPUs, min(cpus, host.CPUs)), cmp.Or(limits.Pids, min(pids, host.Pids))
	return limits, nil
}
