package har

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// escapes has, for each byte that a JSON string cannot hold, what stands for it.
var escapes = func() (all [256]string) {
	for b := range ' ' {
		all[b] = fmt.Sprintf(`\u%04x`, b)
	}
	all['"'], all['\\'], all['\n'], all['\r'], all['\t'] = `\"`, `\\`, `\n`, `\r`, `\t`
	return all
}()

// shape is what decides how a body is written.
type shape struct {
	size       int64
	sum        string // SHA-256, in hex
	isText     bool
	quotedSize int64 // as a JSON string, if it is text

	unfinished []byte // the start of a character
}

func measure(content io.Reader) (shape, error) {
	s, hash := shape{isText: true}, sha256.New()
	_, err := io.Copy(io.MultiWriter(&s, hash), content)
	s.sum, s.isText = hex.EncodeToString(hash.Sum(nil)), s.isText && len(s.unfinished) == 0
	return s, err
}

func (s *shape) Write(p []byte) (int, error) {
	s.size += int64(len(p))
	if !s.isText {
		return len(p), nil
	}
	for _, b := range p {
		s.quotedSize += int64(max(1, len(escapes[b])))
	}
	text := append(s.unfinished, p...) //nolint:gocritic // assigned below
	whole := len(text)
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax+1); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				whole = i
			}
			break
		}
	}
	s.isText = utf8.Valid(text[:whole]) && bytes.IndexByte(p, 0) < 0
	s.unfinished = append(text[:0], text[whole:]...) //nolint:gocritic // keeps the buffer
	return len(p), nil
}

// writeQuoted writes UTF-8 as a JSON string.
func writeQuoted(out *bufio.Writer, content io.Reader) error {
	_ = out.WriteByte('"') // a failure comes again with the next write
	_, err := io.Copy(escaper{out}, content)
	return errors.Join(err, out.WriteByte('"'))
}

type escaper struct{ out *bufio.Writer }

func (e escaper) Write(p []byte) (int, error) {
	written := 0
	for i, b := range p {
		if escape := escapes[b]; escape != "" {
			_, _ = e.out.Write(p[written:i])
			_, _ = e.out.WriteString(escape)
			written = i + 1
		}
	}
	_, err := e.out.Write(p[written:])
	return len(p), err
}

func writeBase64(out *bufio.Writer, content io.Reader) error {
	_ = out.WriteByte('"')
	encoder := base64.NewEncoder(base64.StdEncoding, out)
	_, err := io.Copy(encoder, content)
	return errors.Join(err, encoder.Close(), out.WriteByte('"'))
}
