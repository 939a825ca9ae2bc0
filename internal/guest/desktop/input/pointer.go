package input

import (
	"cmp"
	"context"
	"image"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
)

var buttons = map[string]byte{"left": 1, "middle": 2, "right": 3, "back": 8, "forward": 9}

// To X, a turn of the wheel is a click of one of these.
const (
	wheelUp byte = 4 + iota
	wheelDown
	wheelLeft
	wheelRight
)

func parseButton(name string) (byte, error) {
	button, ok := buttons[cmp.Or(name, "left")]
	if !ok {
		return 0, api.Errorf(api.Invalid, "%.40q is not a button", name).WithHint("use left, middle, right, back or forward")
	}
	return button, nil
}

// Pointer returns where the pointer is.
func (d *Devices) Pointer() (image.Point, error) {
	ctx := context.Background()
	if err := d.awaitClicks(ctx); err != nil {
		return image.Point{}, err
	}
	pointer, err := reply(ctx, xproto.QueryPointer(d.conn, d.root).Reply)
	if err != nil {
		return image.Point{}, err
	}
	return image.Pt(int(pointer.RootX), int(pointer.RootY)), nil
}

// Move moves the pointer.
func (d *Devices) Move(to image.Point) error {
	d.moveTo(&to)
	return d.sync(context.Background())
}

// Click clicks at a point or, if that is nil, where the pointer is.
func (d *Devices) Click(ctx context.Context, at *image.Point, button string, count int) error {
	number, err := parseButton(button)
	if err != nil {
		return err
	}
	d.moveTo(at)
	d.click(number, max(count, 1))
	return d.sync(ctx)
}

// Button presses or releases a button, at a point or where the pointer is.
func (d *Devices) Button(at *image.Point, button string, down bool) error {
	number, err := parseButton(button)
	if err != nil {
		return err
	}
	d.moveTo(at)
	d.setButton(number, down)
	return d.sync(context.Background())
}

// Scroll turns the wheel by dx clicks to the right and dy down.
func (d *Devices) Scroll(ctx context.Context, at *image.Point, dx, dy int) error {
	d.moveTo(at)
	d.click(wheelDown, dy)
	d.click(wheelUp, -dy)
	d.click(wheelRight, dx)
	d.click(wheelLeft, -dx)
	return d.sync(ctx)
}

func (d *Devices) moveTo(at *image.Point) {
	if at != nil {
		d.fake(xproto.MotionNotify, 0, *at)
	}
}

func (d *Devices) click(button byte, count int) {
	for range count {
		d.setButton(button, true)
		d.setButton(button, false)
	}
}

func (d *Devices) setButton(button byte, down bool) {
	mask := uint16(xproto.ButtonMask1) << (button - 1) & buttonMask
	if down {
		d.fake(xproto.ButtonPress, button, image.Point{})
		d.buttons, d.clicked = d.buttons|mask, true
	} else {
		d.fake(xproto.ButtonRelease, button, image.Point{})
		d.buttons &^= mask
	}
}
