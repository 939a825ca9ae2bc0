package secret

import "io"

// scrubber replaces spellings in a stream of bytes. Of those that overlap, the
// first wins, and then the longest.
type scrubber struct {
	spellings []spelling

	// opening[i][b] has bit n%32 set if spelling n can have b as its byte i. It
	// rules out nearly every place in one pass, however many spellings there are.
	opening [minValue][256]uint32
}

func newScrubber(spellings []spelling) *scrubber {
	s := &scrubber{spellings: spellings}
	for n, spelling := range spellings {
		s.markOpening(spelling.characters, 0, 1<<(n%32))
	}
	return s
}

func (s *scrubber) markOpening(characters [][]string, at int, bit uint32) {
	var followed [minValue]bool
	for _, way := range characters[0] {
		for i := at; i < min(at+len(way), minValue); i++ {
			s.opening[i][way[i-at]] |= bit
		}
		if end := at + len(way); end < minValue && !followed[end] {
			followed[end] = true
			s.markOpening(characters[1:], end, bit) // there is more: no spelling is shorter than minValue
		}
	}
}

// skip returns the first place at or after from where a spelling may begin.
func (s *scrubber) skip(data []byte, from int) int {
	o, rest := &s.opening, data[from:]
	for len(rest) >= minValue && o[0][rest[0]]&o[1][rest[1]]&o[2][rest[2]]&o[3][rest[3]] == 0 {
		rest = rest[1:]
	}
	return len(data) - len(rest)
}

// scrub appends data, scrubbed, to out. Unless data is the last, it stops at
// what may be the start of a spelling, and returns that to come again with more.
func (s *scrubber) scrub(out, data []byte, last bool) (scrubbed, held []byte) {
	copied := 0
	for at := s.skip(data, 0); at < len(data); at = s.skip(data, at) {
		longest, replacement := 0, ""
		for n := range s.spellings {
			if s.opening[0][data[at]]&(1<<(n%32)) == 0 {
				continue
			}
			length, unsure := s.spellings[n].match(data[at:])
			if unsure && !last {
				return append(out, data[copied:at]...), data[at:]
			}
			if length > longest {
				longest, replacement = length, s.spellings[n].replacement
			}
		}
		if longest > 0 {
			out = append(append(out, data[copied:at]...), replacement...)
			copied = at + longest
		}
		at += max(longest, 1)
	}
	return append(out, data[copied:]...), nil
}

func (s *scrubber) text(text string) string {
	scrubbed, _ := s.scrub(nil, []byte(text), true)
	return string(scrubbed)
}

// stream scrubs one body or message, piece by piece.
type stream struct {
	*scrubber
	held []byte
}

// next appends to out all that is safe to pass on now that piece has come.
func (s *stream) next(out, piece []byte, last bool) []byte {
	if len(s.held) > 0 {
		s.held = append(s.held, piece...)
		piece = s.held
	}
	out, held := s.scrub(out, piece, last)
	s.held = append(s.held[:0], held...)
	return out
}

// outflow is a reader of what its fill function makes.
type outflow struct {
	fill   func(out, scratch []byte) ([]byte, error)
	buffer []byte
	unread []byte
	err    error
}

func (o *outflow) Read(p []byte) (int, error) {
	for len(o.unread) == 0 && o.err == nil && len(p) > 0 {
		o.buffer, o.err = o.fill(o.buffer[:0], p)
		o.unread = o.buffer
	}
	n := copy(p, o.unread)
	if o.unread = o.unread[n:]; len(o.unread) > 0 {
		return n, nil
	}
	return n, o.err
}

// reader scrubs source. If that breaks off, what was held back is never passed on.
func (s *scrubber) reader(source io.Reader) io.Reader {
	body := stream{scrubber: s}
	return &outflow{fill: func(out, scratch []byte) ([]byte, error) {
		n, err := source.Read(scratch)
		return body.next(out, scratch[:n], err == io.EOF), err
	}}
}
