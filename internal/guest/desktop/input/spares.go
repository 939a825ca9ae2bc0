package input

import (
	"context"
	"math"
	"slices"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
)

// spares are the keycodes that the layout leaves empty, some 18. We bind to them
// what it lacks.
//
// A program looks a keycode up when it gets round to the event, in the keymap as
// it is by then. So a spare may be bound anew only after all who were sent it have
// caught up. No pause is long enough for that on a busy machine.
type spares struct {
	bound   map[xproto.Keycode]levels
	free    []xproto.Keycode // no event of these is on its way
	readers map[xproto.Window]bool
}

func newSpares() spares {
	return spares{bound: map[xproto.Keycode]levels{}, free: allKeycodes(), readers: map[xproto.Window]bool{}}
}

// maxReaders bounds the windows that we remember having typed into.
const maxReaders = 16

var errNoSpare = api.Errorf(api.Conflict, "the keyboard's layout has no spare key for a character that it lacks").
	WithHint("set the clipboard and paste")

// isSpare reports whether a key is up, and is either empty or as we bound it.
func (k *keyboard) isSpare(code xproto.Keycode) bool {
	return !k.down[code] && (k.layout[code] == levels{} || k.layout[code] == k.spares.bound[code])
}

// recycle frees all spares, once the programs have caught up.
func (k *keyboard) recycle(ctx context.Context) error {
	if err := k.awaitReaders(ctx); err != nil {
		return err
	}
	k.spares.free = allKeycodes()
	k.dropTakenSpares()
	return nil
}

func (k *keyboard) dropTakenSpares() {
	k.spares.free = slices.DeleteFunc(k.spares.free, func(code xproto.Keycode) bool { return !k.isSpare(code) })
}

// allKeycodes leaves out the first, 8, which is no key at all to Chromium.
func allKeycodes() (codes []xproto.Keycode) {
	for code := 9; code <= math.MaxUint8; code++ {
		codes = append(codes, xproto.Keycode(code))
	}
	return codes
}

// keep takes a spare off the free list, since it is about to be used as it is bound.
func (k *keyboard) keep(code xproto.Keycode) {
	k.spares.free = slices.DeleteFunc(k.spares.free, func(free xproto.Keycode) bool { return free == code })
}

// bind puts keysyms on a free spare. Both levels are always given, or the server
// would make a capital the shifted level of its small letter.
func (k *keyboard) bind(key levels) xproto.Keycode {
	code := k.spares.free[0]
	k.keep(code)
	xproto.ChangeKeyboardMapping(k.conn, 1, code, byte(len(key)), key[:])
	k.layout[code], k.spares.bound[code] = key, key
	k.index()
	return code
}

// noteReader remembers who has the focus, and returns that window. It also syncs.
func (k *keyboard) noteReader(ctx context.Context) (xproto.Window, error) {
	focus, err := reply(ctx, xproto.GetInputFocus(k.conn).Reply)
	if err != nil {
		return 0, err
	}
	if len(k.spares.readers) > maxReaders {
		clear(k.spares.readers)
	}
	k.spares.readers[focus.Focus] = true
	return focus.Focus, nil
}

// awaitReaders waits until the programs have caught up with the keys sent so far.
// One that hangs holds us up only if it has the focus.
func (k *keyboard) awaitReaders(ctx context.Context) error {
	focus, err := k.noteReader(ctx)
	if err != nil {
		return err
	}
	for window := range k.spares.readers {
		if err := k.awaitReader(ctx, window, window == focus); err != nil {
			return err
		}
	}
	k.spares.readers = map[xproto.Window]bool{focus: true}
	return nil
}

func (k *keyboard) awaitReader(ctx context.Context, window xproto.Window, focused bool) error {
	c, err := k.clientOf(ctx, window)
	switch {
	case err != nil || c.window == xproto.WindowNone:
		return err
	case !c.answersPings:
		// Twice, since xterm takes such an event out of turn while it scrolls.
		if err := k.awaitRepaint(ctx, c.window); err != nil {
			return err
		}
		return k.awaitRepaint(ctx, c.window)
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
