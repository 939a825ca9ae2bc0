package input

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/keys"
)

// maxRun is how many characters we get ahead of the program that reads them.
const maxRun = 1024

// Type types text as it is, whichever modifiers are held or locked. It pauses for
// delay between characters.
func (d *Devices) Type(ctx context.Context, text string, delay time.Duration) error {
	keysyms, err := keysymsOf(text)
	if err != nil {
		return err
	}
	k, err := d.readKeyboard(ctx)
	if err != nil {
		return err
	}
	restore := k.neutralize()
	err = k.typeAll(ctx, keysyms, delay)
	restore()
	return cmp.Or(err, d.sync(ctx))
}

func keysymsOf(text string) (keysyms []xproto.Keysym, err error) {
	if !utf8.ValidString(text) {
		return nil, api.Errorf(api.Invalid, "the text to type is not UTF-8")
	}
	for _, r := range strings.ReplaceAll(text, "\r\n", "\n") {
		key, ok := keys.ForRune(r)
		if !ok {
			return nil, api.Errorf(api.Invalid, "no key types the control character %U", r).WithHint("press a chord, such as ctrl+c")
		}
		keysyms = append(keysyms, xproto.Keysym(key.Keysym))
	}
	return keysyms, nil
}

// typeAll types in runs, and lets the programs catch up between them.
func (k *keyboard) typeAll(ctx context.Context, text []xproto.Keysym, delay time.Duration) error {
	var gap time.Duration
	for len(text) > 0 {
		run, err := k.prepare(ctx, text[:min(len(text), maxRun)])
		if err != nil {
			return err
		}
		if err := k.noteReader(ctx); err != nil {
			return err
		}
		for _, keysym := range run {
			if err := k.pause(ctx, gap); err != nil {
				return err
			}
			k.strike(k.strokes[keysym])
			gap = delay
		}
		if err := k.noteReader(ctx); err != nil { // the keys may have moved the focus
			return err
		}
		if text = text[len(run):]; len(text) > 0 {
			if err := k.awaitReaders(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepare returns as long a start of text as the spares allow, and binds what the
// layout lacks for it, two keysyms to a spare.
func (k *keyboard) prepare(ctx context.Context, text []xproto.Keysym) (run []xproto.Keysym, err error) {
	free := k.freeSpares()
	var lacking []xproto.Keysym
	for _, keysym := range text {
		if s, present := k.strokes[keysym]; present {
			if i := slices.Index(free, s.code); i >= 0 {
				if len(lacking) > 2*(len(free)-1) {
					break
				}
				free = slices.Delete(free, i, i+1) // it must stay as it is
			}
		} else if !slices.Contains(lacking, keysym) {
			if len(lacking) == 2*len(free) {
				break
			}
			lacking = append(lacking, keysym)
		}
		run = append(run, keysym)
	}
	if len(run) == 0 {
		return nil, errNoSpare
	}
	var pairs []levels
	for pair := range slices.Chunk(lacking, 2) {
		pairs = append(pairs, levels{pair[0], pair[len(pair)-1]})
	}
	return run, k.bind(ctx, pairs, free)
}

func (k *keyboard) strike(s stroke) {
	if s.shifted {
		k.press(k.shiftKey())
		defer k.release(k.shiftKey())
	}
	k.tap(s.code)
}
