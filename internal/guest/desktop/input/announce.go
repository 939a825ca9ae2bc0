package input

import (
	"context"
	"image"
	"slices"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// otherKeyboard is the one of VNC's viewers. XTEST has its own.
type otherKeyboard struct {
	id         byte
	keyRelease byte // the number of XInput's event
}

// announceKeymap makes programs read the keymap anew. Chromium does so only for a
// new keyboard, which the server announces when input comes from another device
// than before. The release of a key that is up counts, and reaches nobody.
func (d *Devices) announceKeymap(up xproto.Keycode) {
	if d.other.id != 0 {
		xtest.FakeInput(d.conn, d.other.keyRelease, byte(up), xproto.TimeCurrentTime, d.root, 0, 0, d.other.id)
		d.fake(xproto.KeyRelease, byte(up), image.Point{})
	}
}

// findOtherKeyboard sends XInput's ListInputDevices, which xgb lacks.
func (d *Devices) findOtherKeyboard(ctx context.Context) (other otherKeyboard, err error) {
	const (
		name             = "XInputExtension"
		listInputDevices = 2
		deviceKeyRelease = 2
		slaveKeyboard    = 3
	)
	extension, err := display.Await(ctx, xproto.QueryExtension(d.conn, uint16(len(name)), name).Reply)
	if err != nil || !extension.Present {
		return other, err
	}
	request, cookie := []byte{extension.MajorOpcode, listInputDevices, 0, 0}, d.conn.NewCookie(true, true)
	xgb.Put16(request[2:], 1)
	d.conn.NewRequest(request, cookie)
	list, err := display.Await(ctx, cookie.Reply)
	if err != nil {
		return other, err
	}
	for device := range slices.Chunk(list[32:32+8*int(list[8])], 8) {
		if id, use := device[4], device[6]; use == slaveKeyboard { // XTEST's is the first
			other = otherKeyboard{id, extension.FirstEvent + deviceKeyRelease}
		}
	}
	return other, nil
}
