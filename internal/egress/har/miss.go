package har

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// These bound the work on a miss.
const (
	maxTargetsCompared = 32
	maxBodiesCompared  = 8
)

// Miss is the error for a request that the recording has no answer to.
type Miss struct {
	Nearest    string // the method and URL of the most similar entry; empty if there are none
	Difference string // why that one does not serve
}

func (m *Miss) Error() string {
	if m.Nearest == "" {
		return "the request is not in the recording: " + m.Difference
	}
	return fmt.Sprintf("the request is not in the recording; the nearest is %s, but %s", m.Nearest, m.Difference)
}

func (g gap) reason() string {
	if g == tooLarge {
		return "was too large to record"
	}
	return "was not saved"
}

func (r *Replay) miss(nearest *entry, difference string) *Miss {
	if r.index.Full {
		difference += "; the recording was full, and lacks later requests"
	}
	if nearest == nil {
		return &Miss{Difference: difference}
	}
	return &Miss{Nearest: nearest.Label, Difference: difference}
}

// otherTarget is the miss for a method and URL that no entry has.
func (r *Replay) otherTarget(wanted string) *Miss {
	if len(r.index.Entries) == 0 {
		return r.miss(nil, "the recording is empty")
	}
	// Edit distance is slow, so it only decides among those that begin and end most alike.
	type candidate struct {
		*entry
		distance int
	}
	byDistance := func(a, b candidate) int { return cmp.Or(a.distance-b.distance, a.Number-b.Number) }
	var near []candidate
	for _, alike := range r.byTarget {
		e := alike[0]
		start, end := commonEnds(wanted, e.Label)
		near = append(near, candidate{e, max(len(wanted), len(e.Label)) - start - end})
	}
	slices.SortFunc(near, byDistance)
	near = near[:min(len(near), maxTargetsCompared)]
	for i := range near {
		near[i].distance = levenshtein.ComputeDistance(wanted, near[i].Label)
	}
	nearest := slices.MinFunc(near, byDistance).entry
	return r.miss(nearest, targetDifference(nearest.Label, wanted))
}

func targetDifference(recorded, wanted string) string {
	var differing []string
	a, b := targetParts(recorded), targetParts(wanted)
	for i, name := range [...]string{"method", "scheme", "host", "path", "query", "range"} {
		if a[i] != b[i] {
			differing = append(differing, fmt.Sprintf("its %s is %s", name, contrast(a[i], b[i])))
		}
	}
	return cmp.Or(strings.Join(differing, ", and "), "its URL differs further on")
}

func targetParts(target string) [6]string {
	method, rest, _ := strings.Cut(target, " ")
	rest, part, _ := strings.Cut(rest, " (")
	scheme, rest, _ := strings.Cut(rest, "://")
	rest, query, _ := strings.Cut(rest, "?")
	host, path, _ := strings.Cut(rest, "/")
	return [...]string{method, scheme, host, "/" + path, query, strings.TrimSuffix(part, ")")}
}

// otherBody is the miss for a body that none of its target's entries has.
func (r *Replay) otherBody(file io.ReaderAt, candidates []*entry, sent fingerprint) error {
	var waiting, given []*entry // one that is still to be asked for is likelier to be meant
	r.mu.Lock()
	for _, e := range candidates {
		if r.given[e] {
			given = append(given, e)
		} else {
			waiting = append(waiting, e)
		}
	}
	r.mu.Unlock()
	slices.Reverse(given)

	var nearest *Miss
	most, wanted := -1, string(sent.start)
	for _, e := range append(waiting, given...)[:min(len(candidates), maxBodiesCompared)] {
		alike, difference, err := e.compareBody(file, wanted)
		if err != nil {
			return err
		}
		if alike > most {
			most, nearest = alike, r.miss(e, difference)
		}
	}
	return nearest
}

// compareBody says in how many bytes the entry's request is like wanted, and how it is not.
func (e *entry) compareBody(file io.ReaderAt, wanted string) (alike int, difference string, err error) {
	if e.RequestGap == cut {
		return 0, "its reply, which came before its body had ended, was given already", nil
	}
	if e.RequestGap.lost() {
		return 0, "its body " + e.RequestGap.reason(), nil
	}
	d, err := e.read(file)
	if err != nil {
		return 0, "", err
	}
	recorded, err := fingerprintOf(io.LimitReader(d.RequestBody.in(file), maxCanonical+1), headerOf(d.RequestHeaders))
	if err != nil {
		return 0, "", err
	}
	if string(recorded.start) == wanted {
		return len(wanted), "its body differs further on", nil
	}
	start, end := commonEnds(string(recorded.start), wanted)
	return start + end, "its body is " + contrast(string(recorded.start), wanted), nil
}

// commonEnds counts the bytes that two texts share at their start, and then at their end.
func commonEnds(a, b string) (start, end int) {
	shorter := min(len(a), len(b))
	for start < shorter && a[start] == b[start] {
		start++
	}
	for start+end < shorter && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start, end
}

// contrast shows two texts around their first difference.
func contrast(recorded, wanted string) string {
	const before, width = 30, 70
	at, _ := commonEnds(recorded, wanted)
	from := max(0, at-before)
	excerpt := func(text string) string {
		if text = text[from:]; len(text) > width {
			text = text[:width] + "..."
		}
		if from > 0 {
			text = "..." + text
		}
		return fmt.Sprintf("%#q", text)
	}
	return excerpt(recorded) + ", not " + excerpt(wanted)
}
