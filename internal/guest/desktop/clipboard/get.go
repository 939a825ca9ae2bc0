package clipboard

import (
	"context"
	"strings"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const (
	maxText = int(api.MaxText)
	// maxDrained is how much of a text that is too large is still taken, and dropped.
	// An owner such as xclip answers nobody else until it has handed over all.
	maxDrained = 256 * maxText
)

var errTooLarge = api.Errorf(api.TooLarge, "the clipboard's text is longer than %s", api.MaxText)

// Get returns the clipboard's text, which is empty if it holds none.
func (c *Clipboard) Get(ctx context.Context) (string, error) {
	in, err := c.openInbox()
	if err != nil {
		return "", err
	}
	defer in.close()
	for _, target := range []xproto.Atom{c.atoms.utf8, xproto.AtomString} {
		xproto.ConvertSelection(c.conn, in.window, c.atoms.clipboard, target, c.atoms.parcel, xproto.TimeCurrentTime)
		answer, err := next[xproto.SelectionNotifyEvent](ctx, in)
		if err != nil {
			return "", err
		}
		if answer.Property == xproto.AtomNone {
			continue
		}
		data, err := in.receive(ctx)
		if target == xproto.AtomString {
			return fromLatin1(data), err
		}
		return strings.ToValidUTF8(string(data), "\uFFFD"), err
	}
	return "", nil
}

func (in *inbox) receive(ctx context.Context) (data []byte, err error) {
	first, err := in.take(ctx)
	switch {
	case err != nil:
		return nil, err
	case first.BytesAfter > 0:
		return nil, errTooLarge
	case first.Type != in.atoms.incr:
		return first.Value, nil
	}
	size := 0
	for ended := false; !ended && size <= maxDrained; {
		var piece *xproto.GetPropertyReply
		if _, err = next[xproto.PropertyNotifyEvent](ctx, in); err == nil {
			piece, err = in.take(ctx)
		}
		if err != nil {
			break
		}
		ended = piece.Type != xproto.AtomNone && len(piece.Value) == 0
		if size += len(piece.Value) + int(piece.BytesAfter); size <= maxText {
			data = append(data, piece.Value...)
		}
	}
	if size > maxText {
		return nil, errTooLarge
	}
	return data, err
}

// take reads the parcel's start and deletes it, which asks for the next piece.
func (in *inbox) take(ctx context.Context) (*xproto.GetPropertyReply, error) {
	asked := xproto.GetProperty(in.conn, true, in.window, in.atoms.parcel, xproto.GetPropertyTypeAny, 0, uint32(maxText/4))
	parcel, err := display.Await(ctx, asked.Reply)
	if err == nil && parcel.BytesAfter > 0 { // the server deletes only what was read whole
		xproto.DeleteProperty(in.conn, in.window, in.atoms.parcel)
	}
	return parcel, err
}

func fromLatin1(data []byte) string {
	var text strings.Builder
	for _, b := range data {
		text.WriteRune(rune(b))
	}
	return text.String()
}
