package link

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"net"
	"sync"

	"github.com/hashicorp/yamux"
)

// maxStreams bounds those that a machine has opened, which it has no reason to do.
const maxStreams = 256

// Port is the machine's [CallsPort], from either side. It carries one session
// after another, so that a machine can be saved between two.
type Port struct {
	reader *bufio.Reader
	writer io.Writer
}

// NewPort takes over a stream.
func NewPort(stream io.ReadWriter) *Port { return &Port{bufio.NewReaderSize(stream, 8<<10), stream} }

// Session is a multiplexer on a port.
type Session struct {
	*yamux.Session
	turn *turn
}

// Open starts a session. Only the monitor's side opens streams.
func (p *Port) Open(asMonitor bool) *Session {
	config := yamux.DefaultConfig()
	// Either side may be frozen for any time.
	config.EnableKeepAlive, config.ConnectionWriteTimeout, config.StreamOpenTimeout, config.StreamCloseTimeout = false, math.MaxInt64, 0, 0
	config.AcceptBacklog, config.LogOutput = maxStreams, io.Discard
	t, begin := &turn{Port: p}, yamux.Server
	if asMonitor {
		begin = yamux.Client
	}
	session, _ := begin(t, config) // only a bad configuration fails
	return &Session{session, t}
}

// End returns once both sides have ended the session, and the port is empty.
func (s *Session) End() error {
	_ = s.Close() // it never fails
	_, err := io.Copy(io.Discard, s.turn)
	return err
}

// turn is one session's use of a port. Each write goes after its length, and an
// empty one is the last.
type turn struct {
	*Port
	unread uint32
	over   bool // the other side has written its last

	mu     sync.Mutex
	closed bool
}

func (t *turn) Read(data []byte) (int, error) {
	if t.unread == 0 && !t.over {
		var length [4]byte
		if _, err := io.ReadFull(t.reader, length[:]); err != nil {
			return 0, io.ErrUnexpectedEOF
		}
		t.unread = binary.BigEndian.Uint32(length[:])
		t.over = t.unread == 0
	}
	if t.over {
		return 0, io.EOF
	}
	size, err := t.reader.Read(data[:min(len(data), int(t.unread))])
	t.unread -= uint32(size)
	return size, err
}

func (t *turn) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.closed {
		return 0, net.ErrClosed
	}
	t.closed = len(data) == 0
	if _, err := t.writer.Write(append(binary.BigEndian.AppendUint32(make([]byte, 0, 4+len(data)), uint32(len(data))), data...)); err != nil {
		return 0, err
	}
	return len(data), nil
}

func (t *turn) Close() error {
	_, err := t.Write(nil)
	return err
}

// Join passes bytes both ways until either end closes, and then closes both.
func Join(stream net.Conn, socket io.ReadWriteCloser) {
	go func() {
		_, _ = io.Copy(stream, struct{ io.Reader }{socket})
		_ = stream.Close()
	}()
	_, _ = io.Copy(struct{ io.Writer }{socket}, stream)
	_ = socket.Close()
	_, _ = io.Copy(io.Discard, stream) // a closed stream does not stop its writer
}
