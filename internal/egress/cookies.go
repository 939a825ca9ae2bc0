package egress

import (
	"crypto/sha256"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/fumehood/fumehood/internal/policy"
)

const keptCookies = 4096

// cookies are those that exclusive hosts have set. To send one back is not to
// bring a credential of one's own.
type cookies struct {
	mu   sync.Mutex
	seen map[[sha256.Size]byte]bool
}

func cookieKey(host policy.Host, cookie string) [sha256.Size]byte {
	return sha256.Sum256([]byte(host.String() + " " + strings.TrimSpace(cookie)))
}

func (c *cookies) note(x *exchange, reply *http.Response) {
	if x.decision.Exclusive == "" {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, header := range reply.Header["Set-Cookie"] {
		if c.seen == nil || len(c.seen) >= keptCookies {
			c.seen = map[[sha256.Size]byte]bool{}
		}
		cookie, _, _ := strings.Cut(header, ";")
		c.seen[cookieKey(x.to.Host, cookie)] = true
	}
}

// without returns a copy of a request, less the cookies that its host has set.
func (c *cookies) without(r *http.Request, host policy.Host) *http.Request {
	r = r.Clone(r.Context())
	c.mu.Lock()
	defer c.mu.Unlock()
	for i, header := range r.Header["Cookie"] {
		others := slices.DeleteFunc(strings.Split(header, ";"), func(cookie string) bool { return c.seen[cookieKey(host, cookie)] })
		r.Header["Cookie"][i] = strings.Join(others, ";")
	}
	return r
}
