// Package keys reads the names of keys, in the spellings of xdotool, the DOM and
// the computer-use models.
package keys

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"

	"github.com/fumehood/fumehood/api"
)

// Key is a key as X and a browser know it.
type Key struct {
	Name   string // canonical: ParseChord reads it back as this key
	Keysym uint32
	Rune   rune // what it types, if that is printable

	// DOMCode and VirtualKey are those of a US keyboard, and zero for a character
	// that it lacks.
	DOMKey, DOMCode string
	VirtualKey      int

	Modifier bool
}

const (
	maxChord = 8   // keys
	maxText  = 256 // bytes
)

// ParseChord reads keys joined by "+", such as "ctrl+shift+T" or "ctrl++".
//
// A character alone stands for itself, so "A" is a capital. In a chord only shift
// makes one, since those who write "Control+A" do not mean it.
func ParseChord(text string) ([]Key, error) {
	names := split(text)
	if len(text) > maxText || len(names) > maxChord {
		return nil, api.Errorf(api.Invalid, "the chord %.60q is too long", text).WithHint("a chord has at most %d keys", maxChord)
	}
	var chord []Key
	for _, name := range names {
		if name == "" {
			return nil, api.Errorf(api.Invalid, "the chord %q lacks a key", text).WithHint("write it like ctrl+s")
		}
		key, ok := lookup(name)
		if !ok {
			return nil, unknown(name)
		}
		chord = append(chord, key)
	}
	if len(chord) > 1 {
		applyShift(chord)
	}
	return chord, nil
}

// ForRune returns the key that types r. Of the control characters, only newline,
// return, tab, backspace, escape and delete have one.
func ForRune(r rune) (Key, bool) {
	if name, ok := controls[r]; ok {
		return index()[name], true
	}
	if unicode.IsControl(r) || !utf8.ValidRune(r) {
		return Key{}, false
	}
	return character(r), true
}

// split cuts text at each plus that follows a name. Any other plus is a key.
func split(text string) (names []string) {
	if utf8.RuneCountInString(text) == 1 {
		return []string{text}
	}
	start := 0
	for i, r := range text {
		if r == '+' && strings.TrimSpace(text[start:i]) != "" {
			names, start = append(names, strings.TrimSpace(text[start:i])), i+1
		}
	}
	if last := text[start:]; last == " " {
		return append(names, last)
	}
	return append(names, strings.TrimSpace(text[start:]))
}

func lookup(name string) (Key, bool) {
	if r, size := utf8.DecodeRuneInString(name); size == len(name) && utf8.ValidString(name) {
		return ForRune(r)
	}
	if r, ok := latinNames()[name]; ok {
		return ForRune(r)
	}
	if key, ok := index()[fold(name)]; ok {
		return key, true
	}
	if digits, ok := strings.CutPrefix(name, "U"); ok && len(digits) >= 4 { // X's name for any character
		if r, err := strconv.ParseUint(digits, 16, 31); err == nil {
			return ForRune(rune(r))
		}
	}
	return Key{}, false
}

// applyShift makes each character of a chord the one that its key gives there.
func applyShift(chord []Key) {
	shifted := slices.ContainsFunc(chord, func(key Key) bool { return key.DOMKey == "Shift" })
	for i, key := range chord {
		switch {
		case key.Rune == 0 || strings.HasPrefix(key.DOMCode, "Numpad"):
		case shifted:
			chord[i] = character(withShift(key.Rune))
		default:
			chord[i] = character(unicode.ToLower(key.Rune))
		}
	}
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// fold drops what differs between "Page_Down", "PageDown" and "page down".
func fold(name string) string { return separators.Replace(strings.ToLower(name)) }

func unknown(name string) error {
	err := api.Errorf(api.Invalid, "%.60q is not a key", name).WithHint("join keys with '+', as in ctrl+s, and use 'type' for text")
	if end := strings.IndexAny(name, "- "); end > 0 && index()[fold(name[:end])].Modifier {
		return err
	}
	least := len(name)/4 + 1 // a near match has at most one slip in four letters
	for _, known := range slices.Sorted(maps.Keys(index())) {
		if distance := levenshtein.ComputeDistance(fold(name), known); distance < least {
			err, least = err.WithHint("did you mean %q?", index()[known].Name), distance
		}
	}
	return err
}
