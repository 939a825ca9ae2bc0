package image

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/hostaddr"
	"github.com/fumehood/fumehood/internal/policy"
)

const (
	busyRetries  = 5
	firstBackoff = 250 * time.Millisecond // doubles with each retry
	maxBackoff   = 30 * time.Second       // a registry that asks for more is not waited for
)

// newTransport makes the connections of one pull from one source. For a caller
// who is no admin, all of them but those to trusted pass the address guard.
func newTransport(caller policy.Caller, trusted string) *http.Transport {
	t := &http.Transport{
		TLSHandshakeTimeout: hostaddr.ConnectTimeout,
		MaxIdleConnsPerHost: layersInFlight,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			if caller.Admin || address == trusted {
				return hostaddr.Dial(ctx, network, address, nil)
			}
			return hostaddr.Dial(ctx, network, address, refuseAddress)
		},
	}
	if caller.Admin {
		t.Proxy = http.ProxyFromEnvironment // a proxy would dial addresses that the guard never saw
	}
	return t
}

func refuseAddress(address netip.Addr, reason string) error {
	return api.Errorf(api.Forbidden, "pulling from %s, %s, needs an admin token", address, reason).
		WithHint("import the image instead, or ask the operator to name the registry with --registry-mirror")
}

// tlsOnly refuses plain text beyond this machine. go-containerregistry would
// fall back to it for a private address, credentials and all.
type tlsOnly struct{ next http.RoundTripper }

func (t tlsOnly) RoundTrip(request *http.Request) (*http.Response, error) {
	host := request.URL.Hostname()
	if request.URL.Scheme != "https" && host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("plain HTTP is only for loopback, and for a mirror named with http://")
	}
	return t.next.RoundTrip(request)
}

// backoff repeats a request that found the registry busy. Unlike the retries
// of go-containerregistry it honours Retry-After, and ends with the context.
type backoff struct{ next http.RoundTripper }

func (b backoff) RoundTrip(request *http.Request) (*http.Response, error) {
	for retry := 0; ; retry++ {
		response, err := b.next.RoundTrip(request)
		if err != nil || !isBusy(response.StatusCode) || retry == busyRetries || (request.Body != nil && request.GetBody == nil) {
			return response, err
		}
		delay := retryDelay(response.Header.Get("Retry-After"), retry)
		if delay > maxBackoff {
			return response, nil
		}
		response.Body.Close()
		select {
		case <-time.After(delay):
		case <-request.Context().Done():
			return nil, request.Context().Err()
		}
		if request.Body != nil {
			request = request.Clone(request.Context())
			if request.Body, err = request.GetBody(); err != nil {
				return nil, err
			}
		}
	}
}

func isBusy(status int) bool {
	return status == http.StatusTooManyRequests || (status >= 500 && status != http.StatusNotImplemented)
}

func retryDelay(retryAfter string, retry int) time.Duration {
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(retryAfter); err == nil {
		return time.Until(date)
	}
	delay := firstBackoff << retry
	return delay + rand.N(delay/4)
}
