package image

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/fumehood/fumehood/api"
)

const (
	maxDocument   = 8 * api.MiB   // a manifest, an index or a configuration
	maxZstdWindow = 128 * api.MiB // what the zstd program accepts by default
)

// An expansion reads a stream that may be compressed, up to a limit and for as
// long as a context lasts.
type expansion struct {
	ctx    context.Context
	source io.Reader
	close  func()
	limit  api.Size
	offset int64
}

// expand recognises compression by content, since media types and file names lie.
func expand(ctx context.Context, stream io.Reader, limit api.Size) (*expansion, error) {
	buffered := bufio.NewReaderSize(stream, 64<<10)
	magic, err := buffered.Peek(10)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, asCorrupt(err)
	}
	e := &expansion{ctx: ctx, source: buffered, close: func() {}, limit: limit}
	switch {
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		if e.source, err = gzip.NewReader(buffered); err != nil {
			return nil, asCorrupt(err)
		}
	case bytes.HasPrefix(magic, []byte("\x28\xb5\x2f\xfd")), len(magic) > 0 && magic[0]>>4 == 5 && bytes.HasPrefix(magic[1:], []byte("\x2a\x4d\x18")):
		decoder, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(uint64(maxZstdWindow)))
		if err != nil {
			return nil, err
		}
		e.source, e.close = decoder, decoder.Close
	case bytes.HasPrefix(magic, []byte("BZh")) && bytes.HasSuffix(magic, []byte("1AY&SY")):
		e.source = bzip2.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("\xfd7zXZ\x00")):
		return nil, api.Errorf(api.Unsupported, "the archive is compressed with xz").WithHint("unpack it first with: xz -d FILE")
	}
	return e, nil
}

func (e *expansion) Read(p []byte) (int, error) {
	if err := e.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := e.source.Read(p)
	if e.offset += int64(n); e.offset > int64(e.limit) {
		return 0, api.Errorf(api.TooLarge, "the archive expands to more than %s", e.limit)
	}
	if err == nil || err == io.EOF {
		return n, err
	}
	return n, asCorrupt(err)
}

// asCorrupt blames the archive for an error in reading it, unless the error
// already has a cause.
func asCorrupt(err error) error {
	_, named := errors.AsType[*api.Error](err)
	switch {
	case err == nil || named || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded):
		return err
	case errors.Is(err, io.ErrUnexpectedEOF):
		return api.Errorf(api.Invalid, "the archive is truncated: %v", err)
	}
	return api.Errorf(api.Invalid, "the archive is corrupt: %v", err)
}

// readDocument reads a small file whole.
func readDocument(r io.Reader, what string) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(r, int64(maxDocument)+1))
	if len(text) > int(maxDocument) {
		return nil, api.Errorf(api.TooLarge, "%s is larger than %s", what, maxDocument)
	}
	return text, err
}

func digestOf(content []byte) v1.Hash {
	sum := sha256.Sum256(content)
	return asDigest(sum[:])
}

func asDigest(sum []byte) v1.Hash { return v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum)} }

func checkDigest(got, want v1.Hash) error {
	if got != want {
		return api.Errorf(api.Invalid, "the content is corrupt: its digest is %s and should be %s", got, want)
	}
	return nil
}
