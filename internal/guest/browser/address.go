package browser

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// completeURL gives an address that lacks a scheme the likeliest one.
func completeURL(address string) (string, error) {
	address = strings.TrimSpace(address)
	if strings.HasPrefix(address, "/") && !strings.HasPrefix(address, "//") {
		return (&url.URL{Scheme: "file", Path: address}).String(), nil
	}
	scheme, rest, _ := strings.Cut(strings.ToLower(address), ":")
	switch {
	case slices.Contains([]string{"http", "https", "file", "about", "data", "blob", "chrome", "view-source"}, scheme) && rest != "":
		return address, nil
	case strings.HasPrefix(rest, "//") && !strings.ContainsAny(scheme, "/?#"), scheme == "javascript", scheme == "mailto":
		return "", api.Errorf(api.Invalid, "the browser opens no URL with the scheme %.40q", scheme)
	}
	address = strings.TrimPrefix(address, "//")
	authority := address[:strings.IndexAny(address+"/", "/?#")]
	u, err := url.Parse("//" + authority)
	if err != nil || u.Hostname() == "" {
		return "", api.Errorf(api.Invalid, "%.200q is not a URL", address).WithHint("write it like https://example.com/")
	}
	// What is local, or on a port of its own, seldom has a certificate.
	_, err = netip.ParseAddr(u.Hostname())
	local := err == nil || !strings.Contains(u.Hostname(), ".") || strings.HasSuffix(u.Hostname(), ".localhost")
	if u.Port() == "443" || u.Port() == "" && !local {
		return "https://" + address, nil
	}
	return "http://" + address, nil
}
