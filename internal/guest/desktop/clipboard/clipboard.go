// Package clipboard reads and sets a display's clipboard, as text.
//
// X stores no clipboard. A program owns it, and hands the text to each one that
// asks through a property of the asker's window, in pieces if it is long.
package clipboard

import (
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// Clipboard is the CLIPBOARD selection. Its methods may be called concurrently.
type Clipboard struct {
	conn  *xgb.Conn
	atoms struct{ clipboard, targets, timestamp, utf8, plain, text, incr, parcel xproto.Atom }
	gone  chan struct{}

	mu      sync.Mutex
	inboxes map[xproto.Window]*inbox
	offer   offer
	sending map[destination]*transfer
}

// patience is how long the other side of a transfer may be silent.
const patience = 5 * time.Second

// Open connects to the display.
func Open(server *display.Server) (*Clipboard, error) {
	conn, err := server.Dial()
	if err != nil {
		return nil, err
	}
	c := &Clipboard{conn: conn, gone: make(chan struct{}), inboxes: map[xproto.Window]*inbox{}, sending: map[destination]*transfer{}}
	err = display.Intern(conn, map[string]*xproto.Atom{
		"CLIPBOARD": &c.atoms.clipboard, "TARGETS": &c.atoms.targets, "TIMESTAMP": &c.atoms.timestamp,
		"UTF8_STRING": &c.atoms.utf8, "text/plain;charset=utf-8": &c.atoms.plain, "TEXT": &c.atoms.text,
		"INCR": &c.atoms.incr, "FUMEHOOD_CLIPBOARD": &c.atoms.parcel,
	})
	if err != nil {
		conn.Close()
		return nil, err
	}
	go c.readEvents()
	return c, nil
}

// Close disconnects, which empties the clipboard if we set it last.
func (c *Clipboard) Close() { c.conn.Close() }

func (c *Clipboard) readEvents() {
	defer close(c.gone)
	for {
		event, failure := c.conn.WaitForEvent()
		if event == nil && failure == nil {
			return
		}
		c.mu.Lock()
		switch e := event.(type) {
		case xproto.SelectionRequestEvent:
			c.answer(e)
		case xproto.SelectionNotifyEvent:
			c.deliver(e.Requestor, e)
		case xproto.PropertyNotifyEvent:
			if e.State == xproto.PropertyDelete {
				c.sendPiece(destination{e.Window, e.Atom})
			} else {
				c.deliver(e.Window, e)
			}
		}
		c.mu.Unlock()
	}
}
