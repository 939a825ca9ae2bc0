package clipboard

import (
	"context"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// inbox is a hidden window and its events. Each exchange has its own, so that the
// late answer to one is not taken for the answer to the next.
type inbox struct {
	*Clipboard
	window xproto.Window
	events chan xgb.Event
}

func (c *Clipboard) openInbox() (*inbox, error) {
	window, err := xproto.NewWindowId(c.conn)
	if err != nil {
		return nil, display.ErrGone
	}
	in := &inbox{c, window, make(chan xgb.Event, 16)}
	c.mu.Lock()
	c.inboxes[window] = in
	c.mu.Unlock()
	xproto.CreateWindow(c.conn, 0, window, xproto.Setup(c.conn).DefaultScreen(c.conn).Root, 0, 0, 1, 1, 0,
		xproto.WindowClassInputOnly, 0, xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange})
	return in, nil
}

func (in *inbox) close() {
	in.mu.Lock()
	delete(in.inboxes, in.window)
	in.mu.Unlock()
	xproto.DestroyWindow(in.conn, in.window)
}

// deliver needs c.mu. Only an owner that breaks the protocol fills an inbox.
func (c *Clipboard) deliver(window xproto.Window, event xgb.Event) {
	if in := c.inboxes[window]; in != nil {
		select {
		case in.events <- event:
		default:
		}
	}
}

// next skips to the next event of a kind.
func next[E xgb.Event](ctx context.Context, in *inbox) (none E, err error) {
	limit := time.After(patience)
	for {
		select {
		case event := <-in.events:
			if wanted, ok := event.(E); ok {
				return wanted, nil
			}
		case <-limit:
			return none, api.Errorf(api.TimedOut, "the program that has the clipboard did not answer within %s", patience)
		case <-in.gone:
			return none, display.ErrGone
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

// now returns the server's time, which only an event tells.
func (in *inbox) now(ctx context.Context) (xproto.Timestamp, error) {
	xproto.ChangeProperty(in.conn, xproto.PropModeAppend, in.window, in.atoms.timestamp, xproto.AtomInteger, 32, 0, nil)
	changed, err := next[xproto.PropertyNotifyEvent](ctx, in)
	return changed.Time, err
}
