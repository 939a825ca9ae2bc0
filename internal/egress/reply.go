package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
)

const (
	smallBuffer = 32 << 10
	largeBuffer = 512 << 10
	// largeBuffers bounds how many requests of a sandbox have a large one.
	largeBuffers = 32
)

var buffers = map[int]*sync.Pool{smallBuffer: {}, largeBuffer: {}}

// Get implements [httputil.BufferPool].
func (x *exchange) Get() []byte {
	size := smallBuffer
	if (x.length < 0 || x.length > largeBuffer) && x.link.requests.Load() <= largeBuffers {
		size = largeBuffer
	}
	if buffer, kept := buffers[size].Get().(*[]byte); kept {
		return *buffer
	}
	return make([]byte, size)
}

// Put implements [httputil.BufferPool].
func (x *exchange) Put(buffer []byte) { buffers[len(buffer)].Put(&buffer) }

// replyWriter passes on each piece of a reply as it comes, and adds nothing to it.
type replyWriter struct {
	http.ResponseWriter
	exchange *exchange
}

func (w *replyWriter) WriteHeader(status int) {
	header := w.Header()
	if status < http.StatusOK {
		if swapped := w.exchange.swapped; swapped != nil {
			swapped.ScrubHeader(header)
		}
	} else {
		for _, guessed := range []string{"Date", "Content-Type"} {
			if _, given := header[guessed]; !given {
				header[guessed] = nil
			}
		}
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *replyWriter) Write(data []byte) (int, error) {
	w.exchange.received.Add(int64(len(data)))
	n, err := w.ResponseWriter.Write(data)
	if err == nil {
		err = http.NewResponseController(w.ResponseWriter).Flush()
	}
	return n, err
}

func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// download is the body of a reply.
type download struct {
	io.ReadCloser
	exchange *exchange
}

func (d *download) Read(data []byte) (int, error) {
	n, err := d.ReadCloser.Read(data)
	if x := d.exchange; err != nil && !errors.Is(err, io.EOF) && x.ctx.Err() == nil {
		x.failWith(fmt.Errorf("the reply broke off: %w", err))
		if !x.request.ProtoAtLeast(1, 1) { // to which a plain close is the body's end
			reset(x.flow.conn)
		}
	}
	return n, err
}

// switchedStream is the server's end of a WebSocket, or another upgrade.
type switchedStream struct {
	io.ReadWriteCloser
	exchange *exchange
}

func (s *switchedStream) Read(data []byte) (int, error) {
	n, err := s.ReadWriteCloser.Read(data)
	s.exchange.received.Add(int64(n))
	return n, err
}

func (s *switchedStream) Write(data []byte) (int, error) {
	if refused := s.exchange.countSent(len(data)); refused != nil {
		return 0, refused
	}
	return s.ReadWriteCloser.Write(data)
}

func (s *switchedStream) CloseWrite() error { return closeWrite(s.ReadWriteCloser) }
