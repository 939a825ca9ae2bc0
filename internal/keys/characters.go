package keys

import (
	"strings"
	"sync"
	"unicode"
)

// usKey is a key of a US keyboard that types a character.
type usKey struct {
	plain, shifted rune
	code           string
	virtualKey     int
}

var punctuation = []usKey{
	{' ', ' ', "Space", 32}, {';', ':', "Semicolon", 186}, {'=', '+', "Equal", 187}, {',', '<', "Comma", 188},
	{'-', '_', "Minus", 189}, {'.', '>', "Period", 190}, {'/', '?', "Slash", 191}, {'`', '~', "Backquote", 192},
	{'[', '{', "BracketLeft", 219}, {'\\', '|', "Backslash", 220}, {']', '}', "BracketRight", 221}, {'\'', '"', "Quote", 222},
}

var usKeyboard = sync.OnceValue(func() map[rune]usKey {
	keyboard := map[rune]usKey{}
	add := func(key usKey) { keyboard[key.plain], keyboard[key.shifted] = key, key }
	for _, key := range punctuation {
		add(key)
	}
	for capital := 'A'; capital <= 'Z'; capital++ {
		add(usKey{unicode.ToLower(capital), capital, "Key" + string(capital), int(capital)})
	}
	for i, shifted := range ")!@#$%^&*(" {
		digit := '0' + rune(i)
		add(usKey{digit, shifted, "Digit" + string(digit), int(digit)})
	}
	return keyboard
})

// unicodeKeysyms is where the keysyms of characters beyond Latin-1 start.
const unicodeKeysyms = 0x1000000

func character(r rune) Key {
	us := usKeyboard()[r]
	key := Key{Name: string(r), Keysym: uint32(r), Rune: r, DOMKey: string(r), DOMCode: us.code, VirtualKey: us.virtualKey}
	if r > unicode.MaxLatin1 {
		key.Keysym += unicodeKeysyms
	}
	if r == ' ' {
		key.Name = "space"
	}
	return key
}

func withShift(r rune) rune {
	if key, ok := usKeyboard()[r]; ok {
		return key.shifted
	}
	return unicode.ToUpper(r)
}

var controls = map[rune]string{'\n': "enter", '\r': "enter", '\t': "tab", '\b': "backspace", 0x1b: "escape", 0x7f: "delete"}

// signNames are X's names for the signs of ASCII, and some that models use.
var signNames = map[rune]string{
	' ': "spacebar", '!': "exclam", '"': "quotedbl", '#': "numbersign hash", '$': "dollar", '%': "percent",
	'&': "ampersand", '\'': "apostrophe", '(': "parenleft", ')': "parenright", '*': "asterisk", '+': "plus",
	'-': "dash", '.': "dot", ':': "colon", '<': "less", '=': "equals", '>': "greater", '?': "question",
	'@': "at", '^': "asciicircum caret", '_': "underscore", '`': "grave backtick", '{': "braceleft",
	'|': "bar pipe", '}': "braceright", '~': "asciitilde tilde",
}

// latinNames are X's names for U+00A0 to U+00FF, in which case matters.
var latinNames = sync.OnceValue(func() map[string]rune {
	names := map[string]rune{}
	for i, name := range strings.Fields(`
		nobreakspace exclamdown cent sterling currency yen brokenbar section
		diaeresis copyright ordfeminine guillemotleft notsign hyphen registered macron
		degree plusminus twosuperior threesuperior acute mu paragraph periodcentered
		cedilla onesuperior masculine guillemotright onequarter onehalf threequarters questiondown
		Agrave Aacute Acircumflex Atilde Adiaeresis Aring AE Ccedilla
		Egrave Eacute Ecircumflex Ediaeresis Igrave Iacute Icircumflex Idiaeresis
		ETH Ntilde Ograve Oacute Ocircumflex Otilde Odiaeresis multiply
		Oslash Ugrave Uacute Ucircumflex Udiaeresis Yacute THORN ssharp
		agrave aacute acircumflex atilde adiaeresis aring ae ccedilla
		egrave eacute ecircumflex ediaeresis igrave iacute icircumflex idiaeresis
		eth ntilde ograve oacute ocircumflex otilde odiaeresis division
		oslash ugrave uacute ucircumflex udiaeresis yacute thorn ydiaeresis`) {
		names[name] = 0xa0 + rune(i)
	}
	delete(names, "multiply") // to a model, that is on the keypad
	return names
})
