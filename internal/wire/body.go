package wire

import (
	"fmt"
	"io"
)

// BodyWriter sends bytes as data frames. Only Close marks them as whole, so
// the other side can tell a body that was cut from one that ended.
func (s *Stream) BodyWriter() io.WriteCloser { return bodyWriter{s} }

type bodyWriter struct{ stream *Stream }

func (w bodyWriter) Write(data []byte) (int, error) {
	for written := 0; written < len(data); written += MaxData {
		w.stream.Queue(KindData, data[written:min(written+MaxData, len(data))])
		if err := w.stream.Flush(); err != nil {
			return written, err
		}
	}
	return len(data), nil
}

func (w bodyWriter) Close() error {
	w.stream.Queue(KindEnd, nil)
	return w.stream.Flush()
}

// BodyReader reads what a [Stream.BodyWriter] sent. It returns [io.EOF] only
// for a body that is whole.
func (s *Stream) BodyReader() io.Reader { return &bodyReader{stream: s} }

type bodyReader struct {
	stream *Stream
	rest   []byte
	err    error
}

func (r *bodyReader) Read(buffer []byte) (int, error) {
	for len(r.rest) == 0 && r.err == nil {
		kind, payload, err := r.stream.Next()
		switch {
		case err != nil:
			r.err = err
		case kind == KindEnd:
			r.err = io.EOF
		case kind == KindData && len(payload) > 0:
			r.rest = payload
		default:
			r.err = fmt.Errorf("%w: a frame of kind %d and %d bytes in a body", ErrProtocol, kind, len(payload))
		}
	}
	if len(r.rest) == 0 {
		return 0, r.err
	}
	n := copy(buffer, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
