package browser

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// Faults of a load, as Chromium names them.
const (
	aborted      = "net::ERR_ABORTED"
	emptyError   = "net::ERR_HTTP_RESPONSE_CODE_FAILURE" // a status of 400 or more, with no body
	signInNeeded = "net::ERR_INVALID_AUTH_CREDENTIALS"
	timedOut     = "net::ERR_TIMED_OUT"
)

// passing reports whether a fault is of the kind that comes and goes.
func passing(fault string) bool {
	return slices.ContainsFunc([]string{
		"CONNECTION_", "TIMED_OUT", "NAME_", "DNS_", "ADDRESS_UNREACHABLE", "INTERNET_DISCONNECTED", "NETWORK_CHANGED",
		"EMPTY_RESPONSE", "SOCKET_NOT_CONNECTED", "CONTENT_LENGTH_MISMATCH", "INCOMPLETE_CHUNKED_ENCODING",
		"HTTP2_", "PROXY_CONNECTION_FAILED", "TUNNEL_CONNECTION_FAILED", "CERT_VERIFIER_CHANGED",
	}, func(kind string) bool { return strings.HasPrefix(fault, "net::ERR_"+kind) })
}

// mayPass reports whether another try could do better, and would do no harm.
func (l load) mayPass() bool {
	gatewayDown := slices.Contains([]int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, l.status)
	return l.method != http.MethodPost && (gatewayDown || passing(l.fault))
}

// failure is nil if the server answered, whatever it said. So it is for a download.
func (l load) failure(d *denial, tries int) error {
	answered := l.fault == "" || l.fault == emptyError || l.fault == aborted && l.status != 0
	if d == nil && answered {
		return nil
	}
	message := fmt.Sprintf("%.200s did not load", l.address)
	if tries > 1 {
		message += fmt.Sprintf(" in %d tries", tries)
	}
	message += ": " + cmp.Or(l.fault, fmt.Sprint("status ", l.status))
	if d != nil {
		return api.Errorf(api.PageFailed, "%s, since the sandbox's policy denies it (%s)", message, d.rule).WithHint("%s", d.hint)
	}
	if l.fault == signInNeeded {
		return api.Errorf(api.PageFailed, "%s", message).WithHint("the server asks for a password: put USER:PASSWORD@ before the URL's host")
	}
	return api.Errorf(api.PageFailed, "%s", message)
}

// denial is the sandbox's reason for not letting a request out.
type denial struct{ rule, hint string }

// denials tells a denial from a fault of the network, which looks the same.
type denials struct {
	path   string
	before os.FileInfo
}

func watchDenials(path string) denials {
	before, _ := os.Stat(path)
	return denials{path: path, before: before}
}

// of returns why a load was denied, if it was. Each denial rewrites the file, so
// one that is as it was tells only of rules that may have changed since.
func (d denials) of(l load) *denial {
	var found *denial
	if l.rule != "" {
		found = &denial{rule: "rule: " + l.rule}
	} else if l.fault == "" || l.status != 0 {
		return nil
	}
	now, err := os.Stat(d.path)
	if err != nil || d.before != nil && os.SameFile(now, d.before) && now.ModTime().Equal(d.before.ModTime()) {
		return found
	}
	text, _ := os.ReadFile(d.path)
	targets := targetsOf(l)
	for line := range strings.Lines(string(text)) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t"); len(fields) == 4 && slices.Contains(targets, fields[1]) {
			found = &denial{rule: fields[2], hint: fields[3]}
		}
	}
	return found
}

// targetsOf returns what the denial of a load's look-up, connection or request names.
func targetsOf(l load) []string {
	u, err := url.Parse(l.address)
	if err != nil {
		return nil
	}
	port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	resource, _, _ := strings.Cut(l.address, "?")
	return []string{u.Hostname(), net.JoinHostPort(u.Hostname(), port), l.method + " " + resource}
}
