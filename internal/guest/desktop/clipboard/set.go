package clipboard

import (
	"context"
	"maps"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const (
	maxPiece     = 128 << 10 // half of the longest request
	maxTransfers = 32
)

// offer is the text that we set last.
type offer struct {
	owner *inbox
	since xproto.Timestamp
	text  []byte
}

// destination is where a program wants the text.
type destination struct {
	window   xproto.Window
	property xproto.Atom
}

// transfer is a text that goes in pieces.
type transfer struct {
	kind  xproto.Atom
	rest  []byte
	moved time.Time
}

// Set makes text the clipboard's, until a program sets another.
func (c *Clipboard) Set(ctx context.Context, text string) error {
	if len(text) > maxText {
		return errTooLarge
	}
	if !utf8.ValidString(text) {
		return api.Errorf(api.Invalid, "the text for the clipboard is not UTF-8")
	}
	owner, err := c.openInbox()
	if err != nil {
		return err
	}
	now, err := owner.now(ctx)
	if err != nil {
		owner.close()
		return err
	}
	c.mu.Lock()
	previous := c.offer.owner
	c.offer = offer{owner, now, []byte(text)}
	owned := xproto.SetSelectionOwnerChecked(c.conn, owner.window, c.atoms.clipboard, xproto.TimeCurrentTime)
	c.mu.Unlock()
	if previous != nil {
		previous.close()
	}
	_, err = display.Await(ctx, func() (any, error) { return nil, owned.Check() })
	return err
}

// answer needs c.mu.
func (c *Clipboard) answer(request xproto.SelectionRequestEvent) {
	to := destination{request.Requestor, request.Property}
	if to.property == xproto.AtomNone { // as the oldest programs ask
		to.property = request.Target
	}
	switch atoms := c.atoms; request.Target {
	case atoms.targets:
		c.putWords(to, xproto.AtomAtom, atoms.targets, atoms.timestamp, atoms.utf8, atoms.plain, atoms.text, xproto.AtomString)
	case atoms.timestamp:
		c.putWords(to, xproto.AtomInteger, xproto.Atom(c.offer.since))
	case atoms.utf8, atoms.text:
		c.send(to, atoms.utf8, c.offer.text)
	case atoms.plain:
		c.send(to, atoms.plain, c.offer.text)
	case xproto.AtomString:
		c.send(to, xproto.AtomString, toLatin1(c.offer.text))
	default:
		to.property = xproto.AtomNone
	}
	xproto.SendEvent(c.conn, false, to.window, 0, string(xproto.SelectionNotifyEvent{
		Time: request.Time, Requestor: to.window, Selection: request.Selection, Target: request.Target, Property: to.property,
	}.Bytes()))
}

func (c *Clipboard) send(to destination, kind xproto.Atom, data []byte) {
	if len(data) <= maxPiece {
		delete(c.sending, to)
		c.put(to, kind, data)
		return
	}
	crowded := len(c.sending) >= maxTransfers
	maps.DeleteFunc(c.sending, func(_ destination, t *transfer) bool { return crowded || time.Since(t.moved) > patience })
	c.sending[to] = &transfer{kind, data, time.Now()}
	xproto.ChangeWindowAttributes(c.conn, to.window, xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange})
	c.putWords(to, c.atoms.incr, xproto.Atom(len(data)))
}

// sendPiece continues a transfer, which ends with an empty piece. It needs c.mu.
func (c *Clipboard) sendPiece(to destination) {
	t := c.sending[to]
	if t == nil {
		return
	}
	piece := t.rest[:min(len(t.rest), maxPiece)]
	t.rest, t.moved = t.rest[len(piece):], time.Now()
	c.put(to, t.kind, piece)
	if len(piece) == 0 {
		delete(c.sending, to)
	}
}

func (c *Clipboard) put(to destination, kind xproto.Atom, data []byte) {
	xproto.ChangeProperty(c.conn, xproto.PropModeReplace, to.window, to.property, kind, 8, uint32(len(data)), data)
}

func (c *Clipboard) putWords(to destination, kind xproto.Atom, words ...xproto.Atom) {
	data := make([]byte, 4*len(words))
	for i, word := range words {
		xgb.Put32(data[4*i:], uint32(word))
	}
	xproto.ChangeProperty(c.conn, xproto.PropModeReplace, to.window, to.property, kind, 32, uint32(len(words)), data)
}

func toLatin1(text []byte) (data []byte) {
	for _, r := range string(text) {
		if r > unicode.MaxLatin1 {
			r = '?'
		}
		data = append(data, byte(r))
	}
	return data
}
