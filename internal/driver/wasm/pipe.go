package wasm

import (
	"bytes"
	"io"
	"sync"
)

// pipe is one end of a connection in memory. Unlike with net.Pipe, a few writes
// need no reader: the protocol has an error answer a call that is still being sent.
type pipe struct {
	in, out chan []byte
	unread  []byte
	closed  chan struct{}
	close   func()
	stopped <-chan struct{}
}

// newPipe returns two ends, which also close with stopped.
func newPipe(stopped <-chan struct{}) (near, far *pipe) {
	const writes = 4
	there, back, closed := make(chan []byte, writes), make(chan []byte, writes), make(chan struct{})
	closeBoth := sync.OnceFunc(func() { close(closed) })
	return &pipe{in: back, out: there, closed: closed, close: closeBoth, stopped: stopped},
		&pipe{in: there, out: back, closed: closed, close: closeBoth, stopped: stopped}
}

func (p *pipe) Read(buffer []byte) (int, error) {
	if len(p.unread) == 0 {
		select {
		case p.unread = <-p.in:
		case <-p.closed:
		case <-p.stopped:
		}
	}
	if len(p.unread) == 0 {
		select {
		case p.unread = <-p.in: // it was written before the close
		default:
			return 0, io.EOF
		}
	}
	size := copy(buffer, p.unread)
	p.unread = p.unread[size:]
	return size, nil
}

func (p *pipe) Write(data []byte) (int, error) {
	select {
	case <-p.closed:
		return 0, io.ErrClosedPipe
	default:
	}
	select {
	case p.out <- bytes.Clone(data):
		return len(data), nil
	case <-p.closed:
	case <-p.stopped:
	}
	return 0, io.ErrClosedPipe
}

func (p *pipe) Close() error {
	p.close()
	return nil
}
