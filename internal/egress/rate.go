package egress

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

// rates counts the uses of each rule that has a cap. A count outlasts a change
// of other rules.
type rates struct {
	mu       sync.Mutex
	limiters map[policy.Rate]*rate.Limiter
}

// take counts a use against all of the caps, or names one that has no room.
func (r *rates) take(caps []policy.Rate) (spent *policy.Rate, retryAfter time.Duration) {
	if len(caps) == 0 {
		return nil, 0
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limiters == nil || len(r.limiters) > 4*api.MaxRules {
		r.limiters = map[policy.Rate]*rate.Limiter{}
	}
	now := time.Now()
	for _, c := range caps {
		if r.limiters[c] == nil {
			r.limiters[c] = rate.NewLimiter(rate.Limit(float64(c.Count)/c.Per.Seconds()), c.Count)
		}
		if lacking := 1 - r.limiters[c].TokensAt(now); lacking > 0 {
			return &c, time.Duration(lacking * float64(c.Per) / float64(c.Count))
		}
	}
	for _, c := range caps {
		r.limiters[c].AllowN(now, 1)
	}
	return nil, 0
}

// checkRates denies an activity that comes too soon after others.
func (a *activity) checkRates(target string, d policy.Decision) *refusal {
	spent, retryAfter := a.link.gateway.rates.take(d.Rates)
	if spent == nil {
		return nil
	}
	refused := a.deny(target, policy.Denial(spent.Rule, "the rule's rate is used up; slow down, or raise it"))
	refused.retryAfter = max(retryAfter, time.Millisecond)
	return refused
}

func overUpload(d policy.Decision) policy.Decision {
	return policy.Denial(d.MaxUploadRule, "more than %s was to be sent; send less, or raise the rule's max_upload", d.MaxUpload)
}
