package input

import (
	"context"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// expectation is an event that we wait for.
type expectation struct {
	matches func(xgb.Event) bool
	met     chan struct{}
}

// expect starts to look for an event, until stop is called.
func (d *Devices) expect(matches func(xgb.Event) bool) (met <-chan struct{}, stop func()) {
	e := &expectation{matches, make(chan struct{})}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited[e] = true
	return e.met, func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.awaited, e)
	}
}

func (d *Devices) readEvents() {
	defer close(d.gone)
	for {
		event, failure := d.conn.WaitForEvent()
		if event == nil && failure == nil {
			return
		}
		d.mu.Lock()
		for e := range d.awaited {
			if e.matches(event) {
				close(e.met)
				delete(d.awaited, e)
			}
		}
		d.mu.Unlock()
	}
}

// await reports whether met was closed within the limit.
func (d *Devices) await(ctx context.Context, met <-chan struct{}, limit time.Duration) (bool, error) {
	select {
	case <-met:
		return true, nil
	case <-time.After(limit):
		return false, nil
	case <-d.gone:
		return false, display.ErrGone
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (d *Devices) pause(ctx context.Context, length time.Duration) error {
	if length <= 0 {
		return ctx.Err()
	}
	_, err := d.await(ctx, nil, length)
	return err
}

func (d *Devices) listen(window xproto.Window, mask uint32) {
	xproto.ChangeWindowAttributes(d.conn, window, xproto.CwEventMask, []uint32{mask})
}
