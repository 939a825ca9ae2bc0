package har

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

const maxValue = 16 << 20 // bytes of any value that is kept and is not a body

// scanner walks JSON as it streams. Package json would hold each string whole,
// and here one string can be most of a gigabyte.
type scanner struct{ in *bufio.Reader }

func newScanner(r io.Reader) scanner {
	s := scanner{bufio.NewReaderSize(r, 64<<10)}
	s.accept("\uFEFF")
	return s
}

// accept consumes text if it comes next.
func (s scanner) accept(text string) bool {
	next, _ := s.in.Peek(len(text))
	if string(next) != text {
		return false
	}
	_, _ = s.in.Discard(len(text))
	return true
}

// buffered returns at least one byte, without consuming any.
func (s scanner) buffered() ([]byte, error) {
	if _, err := s.in.Peek(1); errors.Is(err, io.EOF) {
		return nil, io.ErrUnexpectedEOF
	} else if err != nil {
		return nil, err
	}
	return s.in.Peek(s.in.Buffered())
}

// peek returns the next byte that is not white space.
func (s scanner) peek() (byte, error) {
	for {
		data, err := s.buffered()
		if err != nil {
			return 0, err
		}
		rest := bytes.TrimLeft(data, " \t\r\n")
		_, _ = s.in.Discard(len(data) - len(rest))
		if len(rest) > 0 {
			return rest[0], nil
		}
	}
}

func (s scanner) expect(want byte) error {
	got, err := s.peek()
	if err == nil && !s.accept(string(want)) {
		err = fmt.Errorf("found %q in place of %q", got, want)
	}
	return err
}

// list calls item, which must consume one, for each item between two brackets.
func (s scanner) list(opening, closing byte, item func() error) error {
	if err := s.expect(opening); err != nil {
		return err
	}
	for first := true; ; first = false {
		if next, err := s.peek(); err != nil || next == closing {
			s.accept(string(closing))
			return err
		}
		if !first {
			if err := s.expect(','); err != nil {
				return err
			}
		}
		if err := item(); err != nil {
			return err
		}
	}
}

// fields has a function that consumes the value of a field, or a pointer to decode it into.
type fields map[string]any

// object reads the given fields, and passes over others and those that are null.
func (s scanner) object(wanted fields) error {
	return s.list('{', '}', func() error {
		var name string
		if err := s.decode(&name); err != nil {
			return err
		}
		if err := s.expect(':'); err != nil {
			return err
		}
		next, err := s.peek()
		if err != nil || next == 'n' && s.accept("null") {
			return err
		}
		switch target := wanted[name].(type) {
		case nil:
			err = s.raw(func([]byte) error { return nil })
		case func() error:
			return target()
		default:
			err = s.decode(target)
		}
		if err != nil {
			return fmt.Errorf("%.40q: %w", name, err)
		}
		return nil
	})
}

func (s scanner) decode(target any) error {
	var text []byte
	err := s.raw(func(piece []byte) error {
		if text = append(text, piece...); len(text) > maxValue {
			return errors.New("the value is too large")
		}
		return nil
	})
	if err == nil {
		err = json.Unmarshal(text, target)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("a JSON %.40s is out of place", mismatch.Value)
	}
	return err
}

// raw passes on the text of one value. It checks only that brackets and quotes close.
func (s scanner) raw(visit func([]byte) error) error {
	depth, quoted, escaped := 0, false, false
	for {
		data, err := s.buffered()
		if err != nil {
			return err
		}
		end := 0
	scan:
		for ; end < len(data); end++ {
			switch b := data[end]; {
			case escaped:
				escaped = false
			case quoted:
				quoted, escaped = b != '"', b == '\\'
			case b == '"':
				quoted = true
			case b == '{' || b == '[':
				depth++
			case depth == 0 && (b == ',' || b == ':' || b == '}' || b == ']'):
				break scan
			case b == '}' || b == ']':
				depth--
			}
		}
		err = visit(data[:end])
		_, _ = s.in.Discard(end)
		if err != nil || end < len(data) {
			return err
		}
	}
}

// text writes out the content of a string.
func (s scanner) text(out *bufio.Writer) error {
	if err := s.expect('"'); err != nil {
		return err
	}
	for {
		data, err := s.buffered()
		if err != nil {
			return err
		}
		plain := 0
		for plain < len(data) && data[plain] != '"' && data[plain] != '\\' {
			plain++
		}
		if _, err := out.Write(data[:plain]); err != nil {
			return err
		}
		_, _ = s.in.Discard(plain)
		if plain == len(data) {
			continue
		}
		if s.accept(`"`) {
			return nil
		}
		r, err := s.escape()
		if err != nil {
			return err
		}
		_, _ = out.WriteRune(r) // a failure comes again with the next write
	}
}

var unescaped = map[byte]rune{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

func (s scanner) escape() (rune, error) {
	const short, long = len(`\n`), len(`\u0000`)
	next, _ := s.in.Peek(2 * long)
	if len(next) >= short && unescaped[next[1]] != 0 {
		r := unescaped[next[1]]
		_, err := s.in.Discard(short)
		return r, err
	}
	r, size := codeUnit(next), long
	if r < 0 {
		return 0, fmt.Errorf("%.6q is not an escape of JSON", next)
	}
	if both := utf16.DecodeRune(r, codeUnit(next[long:])); both != utf8.RuneError {
		r, size = both, 2*long
	}
	_, err := s.in.Discard(size)
	return r, err
}

// codeUnit reads the \uXXXX that text begins with, or returns -1.
func codeUnit(text []byte) rune {
	if digits, ok := bytes.CutPrefix(text, []byte(`\u`)); ok && len(digits) >= 4 {
		if unit, err := strconv.ParseUint(string(digits[:4]), 16, 16); err == nil {
			return rune(unit)
		}
	}
	return -1
}
