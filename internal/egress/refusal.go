package egress

import (
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/fumehood/fumehood/api"
)

// refusal is a denial as an error.
type refusal struct {
	api.Denial
	retryAfter time.Duration // of a rate
}

func (r *refusal) Error() string {
	return "Fumehood blocked " + r.Target + " (rule: " + r.Rule + "): " + r.Hint
}

// write answers a request with the denial, and returns the status.
func (r *refusal) write(w http.ResponseWriter) int {
	status := http.StatusForbidden
	if r.retryAfter > 0 {
		status = http.StatusTooManyRequests
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(r.retryAfter.Seconds()))))
	}
	w.Header().Set("Fumehood-Rule", r.Rule)
	http.Error(w, r.Error(), status)
	return status
}

// accessDenied is the fatal TLS alert of that name.
var accessDenied = []byte{0x15, 3, 3, 0, 2, 2, 49}

// turnAway tells a client of a denial as well as its protocol allows.
func (f *flow) turnAway(o opening, refused *refusal) {
	f.note(func(e *api.NetworkEvent) { e.Protocol = string(o.protocol) })
	_ = f.conn.SetDeadline(time.Now().Add(helloPatience))
	switch o.protocol {
	case plainHTTP:
		f.refused = refused
		defer time.AfterFunc(helloPatience, func() { f.cancel(nil) }).Stop()
		f.serveHTTP(f.client(o))
	case sealedTLS:
		_, _ = f.conn.Write(accessDenied) // it may have left
	default:
		reset(f.conn)
	}
}
