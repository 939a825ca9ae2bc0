package eval

import (
	"fmt"
	"math"
)

// Rate is a share of successes, from 0 to 1, with its 95% interval.
type Rate struct {
	Value float64 `json:"value"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

func (r *Rate) String() string {
	if r == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%% (%.0f-%.0f%%)", 100*r.Value, 100*r.Low, 100*r.High)
}

// rateOf is the mean of the tasks' own rates, or nil if no run was judged.
//
// Runs of one task tend to end alike, so to count each as a sample would make the
// interval too narrow. It counts as many as would give the spread that is seen
// between tasks: no fewer than there are tasks, and no more than there are runs.
func rateOf(tasks ...Tally) *Rate {
	var rates []float64
	var sum, runs float64
	for _, t := range tasks {
		if judged := float64(t.Passed + t.Failed); judged > 0 {
			rate := float64(t.Passed) / judged
			rates, sum, runs = append(rates, rate), sum+rate, runs+judged
		}
	}
	count := float64(len(rates))
	switch mean := sum / count; {
	case count == 0:
		return nil
	case count == 1:
		return wilson(mean, runs)
	case mean == 0 || mean == 1:
		return wilson(mean, count)
	default:
		var variance float64 // of the mean
		for _, rate := range rates {
			variance += (rate - mean) * (rate - mean) / (count * (count - 1))
		}
		return wilson(mean, min(max(mean*(1-mean)/variance, count), runs))
	}
}

// wilson is the score interval, which holds up with few samples and at 0 and 1.
func wilson(p, n float64) *Rate {
	const z = 1.959964
	centre, reach, scale := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n)), 1+z*z/n
	return &Rate{Value: p, Low: min(p, max(0, (centre-reach)/scale)), High: max(p, min(1, (centre+reach)/scale))}
}
