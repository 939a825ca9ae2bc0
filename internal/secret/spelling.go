package secret

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// spelling is a text to look for, in which each character may be written in
// several ways. Servers differ in what they escape and how, so a list of whole
// texts would miss some.
type spelling struct {
	characters  [][]string
	replacement string
}

// spellingsOf covers a value as text, and in base64 wherever it falls in what was encoded.
func spellingsOf(value, placeholder string) []spelling {
	all := []spelling{spellText(value, placeholder)}
	trimmed := strings.TrimSpace(value)
	if trimmed != value { // as a header carries it
		all = append(all, spellText(trimmed, placeholder))
	}
	for before := range 3 {
		all = append(all, spellBase64(trimmed, before, placeholder))
	}
	return all
}

func spellText(text, replacement string) spelling {
	s := spelling{replacement: replacement}
	for len(text) > 0 {
		_, size := utf8.DecodeRuneInString(text)
		if text[0] < utf8.RuneSelf {
			s.characters = append(s.characters, asciiWays[text[0]])
		} else {
			s.characters = append(s.characters, waysToWrite(text[:size]))
		}
		text = text[size:]
	}
	return s
}

const base64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

// spellBase64 spells a value that follows so many bytes of a group of three.
func spellBase64(value string, before int, replacement string) spelling {
	encoded := base64.RawStdEncoding.EncodeToString(append(make([]byte, before), value...))
	bits := 8 * (before + len(value))
	s := spelling{replacement: replacement}
	for i := (8*before + 5) / 6; i < len(encoded); i++ { // from the first digit that is the value's alone
		digit := strings.IndexByte(base64Digits, encoded[i])
		unknownBits := max(0, 6*(i+1)-bits) // the last digit may share those of what follows
		s.characters = append(s.characters, waysOfDigits(digit, 1<<unknownBits))
	}
	return s
}

func waysOfDigits(first, count int) []string {
	if count == 1 {
		return digitWays[first]
	}
	return slices.Concat(digitWays[first : first+count]...)
}

var asciiWays = func() (ways [utf8.RuneSelf][]string) {
	for c := range ways {
		ways[c] = waysToWrite(string(rune(c)))
	}
	return ways
}()

// digitWays has both alphabets of base64, the standard one and that for URLs.
var digitWays = func() (ways [64][]string) {
	for digit := range ways {
		ways[digit] = asciiWays[base64Digits[digit]]
	}
	ways[62] = slices.Concat(ways[62], asciiWays['-'])
	ways[63] = slices.Concat(ways[63], asciiWays['_'])
	return ways
}()

var shortEscapes = map[rune][]string{
	' ': {"+"}, '/': {`\/`}, '\\': {`\\`}, '\b': {`\b`}, '\f': {`\f`}, '\n': {`\n`}, '\r': {`\r`}, '\t': {`\t`},
	'"': {`\"`, "&quot;"}, '\'': {`\'`, "&apos;"}, '&': {"&amp;"}, '<': {"&lt;"}, '>': {"&gt;"},
}

// waysToWrite lists a character as it is, and as URLs, JSON and HTML escape it.
func waysToWrite(character string) []string {
	r, _ := utf8.DecodeRuneInString(character)
	ways := []string{character}
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
		return ways
	}
	ways = append(ways, shortEscapes[r]...)
	ways = append(ways, fmt.Sprintf("&#%d;", r), fmt.Sprintf("&#%03d;", r))
	for _, hex := range []string{"x", "X"} {
		var percent, unicode []byte
		for _, b := range []byte(character) {
			percent = fmt.Appendf(percent, "%%%02"+hex, b)
		}
		for _, half := range utf16.AppendRune(nil, r) {
			unicode = fmt.Appendf(unicode, `\u%04`+hex, half)
		}
		nested := strings.ReplaceAll(string(percent), "%", "%25") // a URL in the query of another
		ways = append(ways, string(percent), nested, string(unicode), fmt.Sprintf("&#x%"+hex+";", r))
	}
	slices.Sort(ways)
	return slices.Compact(ways)
}

// maxReadings bounds the work on a text such as `\\\\`, which reads in many ways.
const maxReadings = 8

// match returns the length of the longest writing of s that data begins with,
// or 0; and whether more data could make another.
func (s *spelling) match(data []byte) (length int, unsure bool) {
	var a, b [2 * maxReadings]int
	ends, next := a[:1], b[:0] // of the readings so far
	for _, ways := range s.characters {
		for _, end := range ends {
			rest := data[end:]
			for _, way := range ways {
				if len(rest) < len(way) {
					unsure = unsure || string(rest) == way[:len(rest)]
				} else if rest[0] == way[0] && string(rest[:len(way)]) == way && !slices.Contains(next, end+len(way)) {
					next = append(next, end+len(way))
				}
			}
		}
		if len(next) == 0 {
			return 0, unsure
		}
		if len(next) > maxReadings { // keep those with the fewest escapes, and the most
			slices.Sort(next)
			next = slices.Delete(next, maxReadings/2, len(next)-maxReadings/2)
		}
		ends, next = next, ends[:0]
	}
	return slices.Max(ends), unsure
}
