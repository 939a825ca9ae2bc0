package browser

import (
	"cmp"
	"context"
	"slices"

	"github.com/fumehood/fumehood/internal/guest/browser/devtools"
	"github.com/fumehood/fumehood/internal/keys"
)

// The protocol's bits for modifiers.
const (
	alt = 1 << iota
	control
	meta
	shift
)

func (a *action) press(ctx context.Context) error {
	chord, err := keys.ParseChord(a.Keys)
	if err != nil {
		return err
	}
	var f *frame
	if a.Ref == "" && a.Selector == "" {
		err = persist(ctx, func() (err error) {
			f, err = a.tab.focusedFrame(ctx)
			return err
		})
	} else {
		err = a.withElement(ctx, func(n node) error {
			f = n.frame
			return n.ask(ctx, nil, "focus")
		})
	}
	if err != nil {
		return err
	}
	return a.following(ctx, f, func() error { return pressChord(ctx, a.tab.session, chord) })
}

func (t *tab) focusedFrame(ctx context.Context) (*frame, error) {
	frames, err := t.frames(ctx)
	if err != nil {
		return nil, err
	}
	for _, f := range frames[1:] {
		var has bool
		if (node{frame: f}).ask(ctx, &has, "hasFocus") == nil && has {
			return f, nil
		}
	}
	return frames[0], nil
}

// pressChord sends every event whatever becomes of ctx, so that no key stays down.
func pressChord(ctx context.Context, to devtools.Session, chord []keys.Key) (err error) {
	bits := map[string]int{"Alt": alt, "Control": control, "Meta": meta, "Shift": shift}
	dispatch := func(event params) { err = cmp.Or(err, to.Insist(ctx, "Input.dispatchKeyEvent", event)) }
	held := 0
	for _, key := range chord {
		held |= bits[key.DOMKey]
		event := keyEvent("rawKeyDown", key, held)
		if text := typedBy(key); text != "" && held&^shift == 0 {
			event["type"], event["text"] = "keyDown", text
		}
		dispatch(event)
	}
	for _, key := range slices.Backward(chord) {
		held &^= bits[key.DOMKey]
		dispatch(keyEvent("keyUp", key, held))
	}
	return err
}

func keyEvent(kind string, key keys.Key, modifiers int) params {
	return params{"type": kind, "key": key.DOMKey, "code": key.DOMCode, "windowsVirtualKeyCode": key.VirtualKey, "modifiers": modifiers}
}

func typedBy(key keys.Key) string {
	switch {
	case key.DOMKey == "Enter":
		return "\r"
	case key.Rune != 0:
		return string(key.Rune)
	}
	return ""
}
