package input

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/internal/keys"
)

// Press presses a chord count times, and holds it for a while each time. Modifiers
// that were down already stay down.
func (d *Devices) Press(ctx context.Context, chord []keys.Key, count int, hold time.Duration) error {
	k, codes, err := d.resolve(ctx, chord)
	if err != nil {
		return err
	}
	for range max(count, 1) {
		lift := k.hold(codes)
		err := d.pause(ctx, hold)
		lift()
		if err != nil {
			return err
		}
	}
	_, err = k.noteReader(ctx)
	return err
}

// Holding calls do with a chord held.
func (d *Devices) Holding(ctx context.Context, chord []keys.Key, do func() error) error {
	if len(chord) == 0 {
		return do()
	}
	k, codes, err := d.resolve(ctx, chord)
	if err != nil {
		return err
	}
	lift := k.hold(codes)
	err = cmp.Or(do(), d.awaitClicks(ctx))
	lift()
	return cmp.Or(err, d.sync(ctx))
}

// Down presses a chord and leaves it held.
func (d *Devices) Down(ctx context.Context, chord []keys.Key) error {
	k, codes, err := d.resolve(ctx, chord)
	if err != nil {
		return err
	}
	k.hold(codes)
	_, err = k.noteReader(ctx)
	return err
}

// Up releases those keys of a chord that are held.
func (d *Devices) Up(ctx context.Context, chord []keys.Key) error {
	k, codes, err := d.resolve(ctx, chord)
	if err != nil {
		return err
	}
	for _, code := range slices.Backward(codes) {
		k.release(code)
	}
	return d.sync(ctx)
}

// resolve returns the keys to press for a chord, in order.
func (d *Devices) resolve(ctx context.Context, chord []keys.Key) (k *keyboard, codes []xproto.Keycode, err error) {
	if k, err = d.readKeyboard(ctx); err != nil {
		return nil, nil, err
	}
	codes, ok := k.codesOf(chord)
	if !ok {
		if err := k.recycle(ctx); err != nil {
			return nil, nil, err
		}
		if codes, ok = k.codesOf(chord); !ok {
			return nil, nil, errNoSpare
		}
	}
	return k, codes, nil
}

// codesOf fails if the free spares run out.
func (k *keyboard) codesOf(chord []keys.Key) (codes []xproto.Keycode, ok bool) {
	for _, key := range chord {
		keysym := xproto.Keysym(key.Keysym)
		s, present := k.strokes[keysym]
		// Shift is a part of a chord, so it must not choose between a spare's levels.
		if whole := (levels{keysym, keysym}); !present || k.layout[s.code] == k.spares.bound[s.code] {
			if code := slices.Index(k.layout[:], whole); code >= 0 {
				s = stroke{code: xproto.Keycode(code)}
			} else if len(k.spares.free) > 0 {
				s = stroke{code: k.bind(whole)}
			} else {
				return nil, false
			}
		}
		k.keep(s.code)
		if s.shifted && !slices.Contains(codes, k.shiftKey()) {
			codes = append(codes, k.shiftKey())
		}
		if !slices.Contains(codes, s.code) {
			codes = append(codes, s.code)
		}
	}
	return codes, true
}

// hold presses keys, and returns how to release those that it pressed.
func (k *keyboard) hold(codes []xproto.Keycode) (lift func()) {
	var pressed []xproto.Keycode
	for _, code := range codes {
		if k.down[code] && slices.Contains(k.modifiers, code) {
			continue
		}
		k.release(code)
		k.press(code)
		pressed = append(pressed, code)
	}
	return func() {
		for _, code := range slices.Backward(pressed) {
			k.release(code)
		}
	}
}
