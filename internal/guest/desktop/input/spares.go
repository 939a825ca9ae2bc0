package input

import (
	"context"
	"math"
	"slices"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// spares are the keycodes that the layout leaves empty, some 18. We bind to them
// what it lacks.
//
// A program looks a keycode up when it gets round to the event, in the keymap as
// it is by then. And Xlib misses a change that comes while it fetches the one
// before. So we change the keymap only when the programs have caught up with all
// keys. No pause is long enough for that on a busy machine.
type spares struct {
	bound   map[xproto.Keycode]levels
	last    xproto.Keycode         // they are bound in turn, so that a keysym stays a while
	readers map[xproto.Window]bool // who was sent keys since they last caught up
}

const (
	firstKeycode = 9 // 8 is no key at all to Chromium
	maxReaders   = 16
)

var errNoSpare = api.Errorf(api.Conflict, "the keyboard's layout has no spare key for a character that it lacks").
	WithHint("set the clipboard and paste")

// freeSpares returns the keys that are up, and are either empty or as we bound them.
func (k *keyboard) freeSpares() (free []xproto.Keycode) {
	for i := firstKeycode; i <= math.MaxUint8; i++ {
		if code := xproto.Keycode(i); !k.down[code] && (k.layout[code] == levels{} || k.layout[code] == k.spares.bound[code]) {
			free = append(free, code)
		}
	}
	turn, _ := slices.BinarySearch(free, k.spares.last+1)
	return slices.Concat(free[turn:], free[:turn])
}

// bind puts keys on the first of the free spares. Each has both levels, or the
// server would make a capital the shifted level of its small letter.
func (k *keyboard) bind(ctx context.Context, keys []levels, free []xproto.Keycode) error {
	if len(keys) == 0 {
		return nil
	}
	if len(keys) > len(free) {
		return errNoSpare
	}
	if err := k.awaitReaders(ctx); err != nil {
		return err
	}
	for i, key := range keys {
		code := free[i]
		xproto.ChangeKeyboardMapping(k.conn, 1, code, byte(len(key)), key[:])
		k.layout[code], k.spares.bound[code], k.spares.last = key, key, code
	}
	k.index()
	k.announceKeymap(free[0])

	// Chromium hears of it a second time, on GTK's connection, which keys could overtake.
	focus, err := display.Await(ctx, xproto.GetInputFocus(k.conn).Reply)
	if err != nil {
		return err
	}
	c, err := k.clientOf(ctx, focus.Focus)
	if err != nil || !c.answersPings {
		return err
	}
	return twice(func() (bool, error) { return k.ping(ctx, c.window, briefly) })
}

// noteReader syncs, and remembers who has the focus.
func (k *keyboard) noteReader(ctx context.Context) error {
	focus, err := display.Await(ctx, xproto.GetInputFocus(k.conn).Reply)
	if err != nil {
		return err
	}
	if len(k.spares.readers) > maxReaders {
		clear(k.spares.readers)
	}
	k.spares.readers[focus.Focus] = true
	return nil
}

// awaitReaders waits until the programs have caught up with the keys sent so far.
// One that hangs is an error only if it has the focus.
func (k *keyboard) awaitReaders(ctx context.Context) error {
	focus, err := display.Await(ctx, xproto.GetInputFocus(k.conn).Reply)
	if err != nil {
		return err
	}
	for window := range k.spares.readers {
		if err := k.awaitReader(ctx, window, window == focus.Focus); err != nil {
			return err
		}
		delete(k.spares.readers, window)
	}
	return nil
}

func (k *keyboard) awaitReader(ctx context.Context, window xproto.Window, focused bool) error {
	c, err := k.clientOf(ctx, window)
	switch {
	case err != nil || c.window == xproto.WindowNone:
		return err
	case !c.answersPings:
		return twice(func() (bool, error) { return k.repaint(ctx, c.window) })
	case !focused:
		_, err := k.ping(ctx, c.window, briefly)
		return err
	}
	answered, err := k.ping(ctx, c.window, patience)
	if err == nil && !answered {
		return api.Errorf(api.TimedOut, "the window %#x did not read what was typed within %s", c.window, patience)
	}
	return err
}

// twice makes two round trips, between which a program's main loop has had a whole
// turn. One is too few where its event may be handled out of order: by xterm while
// it scrolls, and by Chromium with its two connections.
func twice(roundTrip func() (answered bool, err error)) error {
	answered, err := roundTrip()
	if answered && err == nil {
		_, err = roundTrip()
	}
	return err
}
