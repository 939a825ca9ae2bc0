package pace

const (
	window = 50
	// enough keeps one early fault from passing for a rate.
	enough = 20
)

// Verdict is what a rate of faults calls for.
type Verdict int

// The verdicts.
const (
	Healthy  Verdict = iota
	ReadOnly         // more than 5%
	Restart          // more than 10%
)

// Health is the outcome of the latest calls. Its zero value has none.
type Health struct{ faulty []bool }

// Add takes one more.
func (h *Health) Add(faulty bool) {
	h.faulty = append(h.faulty[max(0, len(h.faulty)+1-window):], faulty)
}

// Verdict judges them.
func (h *Health) Verdict() Verdict {
	faults := 0
	for _, faulty := range h.faulty {
		if faulty {
			faults++
		}
	}
	switch calls := len(h.faulty); {
	case calls < enough || 100*faults <= 5*calls:
		return Healthy
	case 100*faults <= 10*calls:
		return ReadOnly
	}
	return Restart
}
