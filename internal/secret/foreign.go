package secret

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// The names under which services take credentials, in lower case and with '-' for '_'.
var (
	credentialHeader = regexp.MustCompile(`^(.*-)?(authorization|authentication|auth|token|secret|password|jwt|apikey|` +
		`(api|auth|access|secret|subscription|application|app|license|functions)-key)$`)
	credentialParameter = regexp.MustCompile(`^(key|token|auth|authorization|jwt|password|secret|sig|signature|awsaccesskeyid|` +
		`(api|access|subscription)-?key|(access|api|auth|id|job|oauth|private|refresh)-?token|client-?secret|` +
		`x-(amz|goog)-(credential|signature|security-token))$`)
	schemeWord = regexp.MustCompile(`^[A-Za-z][A-Za-z-]{0,19}$`)
)

// fillerPasswords go with a token that is sent as Basic's user.
var fillerPasswords = []string{"", "x", "X", "x-oauth-basic", "api_token"}

// Foreign finds a credential in a request that is not one of the set's
// placeholders, and says where it is without quoting it. With one, a sandbox
// could put data in someone else's account on an allowed host.
func (set Set) Foreign(r *http.Request) (where string, found bool) {
	if r.URL.User != nil {
		return "the URL's user", true
	}
	for _, name := range slices.Sorted(maps.Keys(r.Header)) {
		ours := set.isCredential
		if name == "Cookie" {
			ours = set.isCookies
		} else if !credentialHeader.MatchString(plainName(name)) {
			continue
		}
		if slices.ContainsFunc(r.Header[name], func(value string) bool { return value != "" && !ours(value) }) {
			return fmt.Sprintf("the header %.80s", name), true
		}
	}
	// Some servers split at ';' too, and take what package url would refuse.
	for pair := range strings.FieldsFuncSeq(r.URL.RawQuery, func(c rune) bool { return c == '&' || c == ';' }) {
		name, value, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		if name = strings.TrimSuffix(name, "[]"); credentialParameter.MatchString(plainName(name)) && value != "" && !set.isPlaceholder(value) {
			return "the query parameter " + name, true
		}
	}
	return "", false
}

func plainName(name string) string { return strings.ReplaceAll(strings.ToLower(name), "_", "-") }

func (set Set) isPlaceholder(text string) bool {
	return slices.ContainsFunc(set, func(s *Secret) bool { return s.about.Placeholder == text })
}

func (set Set) isCredential(value string) bool {
	if scheme, rest, _ := strings.Cut(value, " "); set.isPlaceholder(value) || schemeWord.MatchString(scheme) && set.isPlaceholder(strings.TrimSpace(rest)) {
		return true
	}
	_, credentials, ok := parseBasic(value)
	user, password, _ := strings.Cut(credentials, ":")
	return ok && (set.isPlaceholder(password) || set.isPlaceholder(user) && slices.Contains(fillerPasswords, password))
}

func (set Set) isCookies(header string) bool {
	for cookie := range strings.SplitSeq(header, ";") {
		cookie = strings.TrimSpace(cookie)
		if _, value, _ := strings.Cut(cookie, "="); cookie != "" && !set.isPlaceholder(cookie) && !set.isPlaceholder(value) {
			return false
		}
	}
	return true
}
