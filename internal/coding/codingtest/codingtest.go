// Package codingtest encodes bodies for tests.
package codingtest

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// Names are the codings. The last is deflate without zlib's wrapping.
var Names = []string{"gzip", "deflate", "br", "zstd", "bare-deflate"}

// Header is the Content-Encoding of a body with these codings.
func Header(names ...string) string {
	return strings.ReplaceAll(strings.Join(names, ", "), "bare-", "")
}

// Writer encodes a stream.
type Writer interface {
	io.WriteCloser
	Flush() error
}

// NewWriter takes one of [Names].
func NewWriter(w io.Writer, name string) Writer {
	switch name {
	case "gzip":
		return gzip.NewWriter(w)
	case "deflate":
		return zlib.NewWriter(w)
	case "br":
		return brotli.NewWriterLevel(w, 2)
	case "zstd":
		encoder, _ := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
		return encoder
	}
	encoder, _ := flate.NewWriter(w, flate.BestSpeed)
	return encoder
}

// Encode applies codings in order.
func Encode(content []byte, names ...string) []byte {
	for _, name := range names {
		var encoded bytes.Buffer
		w := NewWriter(&encoded, name)
		_, _ = w.Write(content) // to memory
		_ = w.Close()
		content = encoded.Bytes()
	}
	return content
}
