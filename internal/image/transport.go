package image

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"syscall"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/hostaddr"
	"github.com/fumehood/fumehood/internal/policy"
)

const (
	connectTimeout = 10 * time.Second
	silenceTimeout = 60 * time.Second // a registry that sends nothing for so long is gone

	busyRetries  = 5
	firstBackoff = 250 * time.Millisecond // doubles with each retry
	maxBackoff   = 30 * time.Second       // a registry that asks for more is not waited for
)

// newTransport makes the connections of one pull from one source. For a caller
// who is no admin, all of them but those to trusted pass the address guard.
func newTransport(caller policy.Caller, trusted string) *http.Transport {
	t := &http.Transport{
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: layersInFlight,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := net.Dialer{Timeout: connectTimeout}
			if !caller.Admin && address != trusted {
				dialer.Control = guard
			}
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return impatientConn{conn}, nil
		},
	}
	if caller.Admin {
		t.Proxy = http.ProxyFromEnvironment // a proxy would dial addresses that the guard never saw
	}
	return t
}

// guard runs between resolving a name and connecting, on the very address
// that is dialled.
func guard(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	own, err := hostaddr.Own()
	if err != nil {
		return err
	}
	if verdict := policy.JudgeAddress(target.Addr(), own...); !verdict.Allowed {
		return api.Errorf(api.Forbidden, "pulling from %s, %s, needs an admin token", target.Addr(), verdict.Reason).
			WithHint("import the image instead, or ask the operator to name the registry with --registry-mirror")
	}
	return nil
}

// An impatientConn fails a read that waits longer than silenceTimeout.
type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}

// Write restarts the wait of the read that an idle connection has pending.
func (c impatientConn) Write(p []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(silenceTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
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
