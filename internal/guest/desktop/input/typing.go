package input

import (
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
	if err != nil {
		return err
	}
	_, err = k.noteReader(ctx)
	return err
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
	if _, err := k.noteReader(ctx); err != nil {
		return err
	}
	var gap time.Duration
	for recycled := false; ; recycled = true {
		run := k.prepare(text[:min(len(text), maxRun)])
		for _, s := range run {
			if err := k.pause(ctx, gap); err != nil {
				return err
			}
			k.strike(s)
			gap = delay
		}
		if text = text[len(run):]; len(text) == 0 {
			return nil
		} else if recycled && len(run) == 0 {
			return errNoSpare
		}
		if err := k.recycle(ctx); err != nil {
			return err
		}
	}
}

// prepare returns the strokes for as long a start of text as the free spares allow.
// It binds all that they need at once, two keysyms to a spare, since each change
// that a program sees between keys makes it fetch the whole keymap.
func (k *keyboard) prepare(text []xproto.Keysym) (run []stroke) {
	var lacking []xproto.Keysym
	for i, keysym := range text {
		s, present := k.strokes[keysym]
		needed, free := len(lacking), len(k.spares.free)
		if !present && !slices.Contains(lacking, keysym) {
			needed++
		} else if present && slices.Contains(k.spares.free, s.code) {
			free--
		}
		if needed > 2*free {
			text = text[:i]
			break
		}
		if present {
			k.keep(s.code)
		} else if needed > len(lacking) {
			lacking = append(lacking, keysym)
		}
	}
	for pair := range slices.Chunk(lacking, 2) {
		k.bind(levels{pair[0], pair[len(pair)-1]})
	}
	for _, keysym := range text {
		run = append(run, k.strokes[keysym])
	}
	return run
}

func (k *keyboard) strike(s stroke) {
	if s.shifted {
		k.press(k.shiftKey())
		defer k.release(k.shiftKey())
	}
	k.tap(s.code)
}
