// Package coding undoes HTTP's content codings as a body streams.
package coding

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"github.com/fumehood/fumehood/api"
)

const (
	maxStacked    = 4
	maxZstdWindow = 8 << 20 // the most that RFC 9659 lets HTTP use
)

// None of these starts a goroutine, so none needs closing.
var decoders = map[string]func(*bufio.Reader) (io.Reader, error){
	"gzip":    openGzip,
	"x-gzip":  openGzip,
	"deflate": openDeflate,
	"br":      func(r *bufio.Reader) (io.Reader, error) { return brotli.NewReader(r), nil },
	"zstd": func(r *bufio.Reader) (io.Reader, error) {
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	},
}

func openGzip(r *bufio.Reader) (io.Reader, error) { return gzip.NewReader(r) }

// openDeflate reads zlib, as the standard says, or the bare stream that some servers send.
func openDeflate(r *bufio.Reader) (io.Reader, error) {
	head, _ := r.Peek(2) // the decoder meets any error again
	if len(head) == 2 && head[0]&0x0f == 8 && head[0]>>4 <= 7 && (int(head[0])<<8|int(head[1]))%31 == 0 {
		return zlib.NewReader(r)
	}
	return flate.NewReader(r), nil
}

// Readable reports whether [Decode] knows the coding of this lower-case name.
func Readable(name string) bool { return name == "identity" || decoders[name] != nil }

// Of lists a body's codings, in the order in which they were applied.
func Of(header http.Header) []string {
	var names []string
	for _, value := range header.Values("Content-Encoding") {
		for name := range strings.SplitSeq(strings.ToLower(value), ",") {
			if name = strings.TrimSpace(name); name != "" && name != "identity" {
				names = append(names, name)
			}
		}
	}
	return names
}

// Decode returns the content of a body that has the given codings. It reads
// nothing until the result is read, which ends only once the body has.
func Decode(body io.Reader, names []string) (io.Reader, error) {
	if len(names) > maxStacked {
		return nil, api.Errorf(api.Unsupported, "the body has %d encodings, and at most %d are read", len(names), maxStacked)
	}
	for _, name := range slices.Backward(names) {
		if decoders[name] == nil {
			return nil, api.Errorf(api.Unsupported, "the body has the encoding %.40q, and only gzip, deflate, br and zstd are read", name)
		}
		body = &layer{name: name, source: bufio.NewReaderSize(body, 32<<10)}
	}
	return body, nil
}

// layer undoes one coding.
type layer struct {
	name    string
	source  *bufio.Reader
	content io.Reader
	err     error
}

func (l *layer) Read(p []byte) (n int, err error) {
	if l.content == nil && l.err == nil {
		if _, l.err = l.source.Peek(1); l.err == nil { // an empty body is empty in any coding
			l.content, l.err = decoders[l.name](l.source)
		}
	}
	if l.err != nil {
		return 0, l.err
	}
	n, err = l.content.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		// Trailers arrive, and a connection is free again, only at the body's own end.
		if _, l.err = l.source.Peek(1); l.err == nil {
			l.err = fmt.Errorf("decode %s: more follows its end", l.name)
		}
	case err != nil:
		l.err = fmt.Errorf("decode %s: %w", l.name, err)
	}
	return n, l.err
}
