package client

import (
	"context"
	"errors"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	firstPause   = 5 * time.Millisecond
	longestPause = 500 * time.Millisecond
)

// linkError is a failure of the connection, as opposed to a refusal.
type linkError struct {
	reason    *api.Error
	connected bool // the daemon may have got the request
}

func (e *linkError) Error() string { return e.reason.Error() }
func (e *linkError) Unwrap() error { return e.reason }

// retry calls attempt again and again for as long as failure, and then each
// new error, is a [linkError], but not past the deadline.
func retry(ctx context.Context, deadline time.Time, failure error, attempt func() error) error {
	for pause := firstPause; time.Now().Before(deadline); pause = min(2*pause, longestPause) {
		if _, ok := errors.AsType[*linkError](failure); !ok {
			break
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
		failure = attempt()
	}
	return failure
}

// insist makes a call that is harmless to repeat, waiting for a daemon that is away.
func (c *Client) insist(ctx context.Context, attempt func() error) error {
	failure := attempt()
	return retry(ctx, time.Now().Add(c.patience), failure, attempt)
}
