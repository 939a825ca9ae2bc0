package egress

import (
	"context"
	"errors"
	"time"
)

const (
	// halfClosedPatience is how long a reply may stall once its client has closed
	// its side. Most such clients have left, but some wait for the reply.
	halfClosedPatience = time.Minute
	halfClosePause     = 100 * time.Millisecond
)

// clientLeft ends the exchange. Over HTTP/1 the client may only have closed its
// side, so the server is told just that, and decides.
func (x *exchange) clientLeft() {
	if x.request.ProtoMajor != 1 {
		x.cancel(context.Canceled)
		return
	}
	// The pause lets the request's last bytes leave the transport's buffer.
	for server, tick := x.server.Load(), time.Tick(halfClosePause); ; server = x.server.Load() {
		select {
		case <-tick:
		case <-x.ctx.Done():
			return
		}
		if server != nil {
			_ = closeWrite(*server) // if it has gone, its reply says so
			break
		}
	}
	for progress := int64(-1); progress != x.received.Load(); {
		progress = x.received.Load()
		select {
		case <-time.After(halfClosedPatience):
		case <-x.ctx.Done():
			return
		}
	}
	x.cancel(errors.New("the client has closed its side, and the reply has stalled"))
}
