package interpreter

import (
	"bytes"
	"sync"

	"github.com/fumehood/fumehood/internal/wire"
)

// What is kept at most of the output between two cells.
const (
	backlogBytes  = 2 * wire.MaxData
	backlogChunks = 1024
)

// outlet is where a kernel's output goes. During a cell that is the cell's stream,
// whose pace the kernel must keep. Between cells the newest is kept for the next.
type outlet struct {
	mu      sync.Mutex
	stream  *wire.Stream
	backlog []chunk
	size    int
	dropped bool
}

type chunk struct {
	kind wire.Kind
	data []byte
}

// open reports whether some of the backlog was dropped.
func (o *outlet) open(stream *wire.Stream) (dropped bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, chunk := range o.backlog {
		stream.Queue(chunk.kind, chunk.data)
	}
	_ = stream.Flush() // a caller that has gone is seen to by the watch
	dropped = o.dropped
	o.stream, o.backlog, o.size, o.dropped = stream, nil, 0, false
	return dropped
}

func (o *outlet) close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.stream = nil
}

func (o *outlet) write(kind wire.Kind, data []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stream != nil {
		o.stream.Queue(kind, data)
		_ = o.stream.Flush()
		return
	}
	o.backlog, o.size = append(o.backlog, chunk{kind, bytes.Clone(data)}), o.size+len(data)
	for o.size > backlogBytes || len(o.backlog) > backlogChunks {
		o.backlog, o.size, o.dropped = o.backlog[1:], o.size-len(o.backlog[0].data), true
	}
}

// report sends a piece of a report. If the cell's end is at hand it waits for
// that, so that a short cell costs the daemon one wake-up.
func (o *outlet) report(piece []byte, atEnd bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.stream == nil {
		return
	}
	if o.stream.Queue(wire.KindReport, piece); !atEnd {
		_ = o.stream.Flush()
	}
}

// lastLine returns the last one of the backlog that has text.
func (o *outlet) lastLine() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	var text []byte
	for _, chunk := range o.backlog {
		text = append(text, chunk.data...)
	}
	text = bytes.TrimSpace(text)
	return text[bytes.LastIndexByte(text, '\n')+1:]
}
