package secret

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/coding"
	"github.com/fumehood/fumehood/internal/policy"
)

// These keep a small request from growing into a large one.
const (
	maxSwaps = 64
	maxBasic = 4096 // bytes of Basic credentials that are looked into
)

// Swapped is a request whose placeholders were swapped. It scrubs the reply.
type Swapped struct {
	Sent     []string // the names of the secrets that the request now holds
	Withheld []string // of those that it asked for over plain text, which was not named

	set      Set
	method   string
	scrubber *scrubber // nil if the set is empty
}

// swap is the work on one request.
type swap struct {
	*Swapped
	to      policy.Destination
	overTLS bool
	count   int
	basics  []spelling // the Basic credentials that were sent, each to become the client's again
	err     error      // the first failure
}

// Swap puts values in place of placeholders in an outgoing request, for the
// secrets that go to its destination, and has it ask only for a reply that
// [Swapped.Scrub] can read. After an error, the request must not be sent.
func (set Set) Swap(r *http.Request, to policy.Destination, overTLS bool) (*Swapped, error) {
	s := swap{Swapped: &Swapped{set: set, method: r.Method}, to: to, overTLS: overTLS}
	if len(set) == 0 {
		return s.Swapped, nil
	}
	var spellings []spelling
	for _, secret := range set {
		if secret.broken == nil {
			spellings = append(spellings, secret.spellings()...)
		} else if secret.boundTo(to.Host) {
			return nil, secret.broken // even if it is not asked for: the reply could not be scrubbed
		}
	}
	askForReadable(r.Header)
	bound := set.BoundTo(to.Host)
	for name, values := range r.Header {
		if name != "Host" {
			for i, value := range values {
				values[i] = s.header(name, value, bound)
			}
		}
	}
	s.body(r, bound)
	if s.err != nil {
		return nil, s.err
	}
	slices.Sort(s.Sent)
	slices.Sort(s.Withheld)
	s.Sent, s.Withheld = slices.Compact(s.Sent), slices.Compact(s.Withheld)
	s.scrubber = newScrubber(append(s.basics, spellings...))
	return s.Swapped, nil
}

func (s *swap) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *swap) header(name, value string, secrets Set) string {
	if token, credentials, ok := parseBasic(value); ok {
		if swapped := s.text(credentials, secrets, nil); swapped != credentials {
			sent := base64.StdEncoding.EncodeToString([]byte(swapped))
			s.basics = append(s.basics, spellText(sent, token))
			return "Basic " + sent
		}
	}
	return s.text(value, secrets, func(secret *Secret) error {
		if httpguts.ValidHeaderFieldValue(secret.value()) {
			return nil
		}
		return api.Errorf(api.Invalid, "secret %s cannot go in the header %.80s: it has a line break or another control character", secret, name).
			WithHint("set it again without one")
	})
}

// text swaps the placeholders in text, in one pass, so that no value is taken
// for a placeholder. If there is a check, each secret must pass it.
func (s *swap) text(text string, secrets Set, check func(*Secret) error) string {
	var pairs []string
	for _, secret := range secrets {
		count := strings.Count(text, secret.about.Placeholder)
		if count == 0 {
			continue
		}
		if !secret.goesTo(s.to, s.overTLS) {
			if !s.overTLS {
				s.Withheld = append(s.Withheld, secret.about.Name)
			}
			continue
		}
		if s.count += count; s.count > maxSwaps {
			s.fail(api.Errorf(api.TooLarge, "a request holds at most %d placeholders", maxSwaps))
		} else if check != nil {
			s.fail(check(secret))
		}
		s.Sent = append(s.Sent, secret.about.Name)
		pairs = append(pairs, secret.about.Placeholder, secret.value())
	}
	if len(pairs) == 0 || s.err != nil {
		return text
	}
	return strings.NewReplacer(pairs...).Replace(text)
}

// parseBasic returns a header's Basic credentials, as they were written and decoded.
func parseBasic(value string) (token, credentials string, ok bool) {
	scheme, token, _ := strings.Cut(value, " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Basic") || len(token) > maxBasic {
		return "", "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(token, "="))
	return token, string(decoded), err == nil
}

// askForReadable takes back each offer of an encoding or protocol that would hide a value.
func askForReadable(header http.Header) {
	header.Del("Sec-WebSocket-Extensions")
	if upgrade := header.Get("Upgrade"); upgrade != "" && !strings.EqualFold(upgrade, "websocket") {
		header.Del("Upgrade")
		header.Del("Connection")
	}
	offers := header.Values("Accept-Encoding")
	if len(offers) == 0 {
		return
	}
	var kept []string
	for offer := range strings.SplitSeq(strings.Join(offers, ","), ",") {
		if name, _, _ := strings.Cut(offer, ";"); coding.Readable(strings.ToLower(strings.TrimSpace(name))) {
			kept = append(kept, strings.TrimSpace(offer))
		}
	}
	if len(kept) == 0 || header.Get("Range") != "" { // part of an encoded body cannot be decoded
		kept = []string{"identity"}
	}
	header.Set("Accept-Encoding", strings.Join(kept, ", "))
}
