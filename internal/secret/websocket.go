package secret

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// A frame's first two bytes, from RFC 6455.
const (
	finalBit     = 0x80
	reservedBits = 0x70
	opcodeBits   = 0x0f
	controlBit   = 0x08
	continuation = 0x00
	maskedBit    = 0x80

	maxControl = 125       // bytes in a ping, a pong or a close
	maxPiece   = 128 << 10 // a longer frame is passed on as several
)

var errBadFrame = errors.New("the server sent a WebSocket frame that cannot be checked for secrets")

func (s *Swapped) scrubWebSocket(reply *http.Response) error {
	conn, ok := reply.Body.(io.ReadWriteCloser)
	if !ok || !strings.EqualFold(reply.Header.Get("Upgrade"), "websocket") || reply.Header.Get("Sec-WebSocket-Extensions") != "" {
		return api.Errorf(api.Unsupported, "the server switched to a protocol that cannot be checked for secrets").
			WithHint("a secret's host may switch only to WebSocket, with no extension")
	}
	scrubbed := socket{s.scrubber.frames(conn), conn}
	reply.Body = scrubbed
	if half, ok := conn.(closeWriter); ok {
		reply.Body = struct {
			socket
			closeWriter
		}{scrubbed, half}
	}
	return nil
}

type socket struct {
	io.Reader
	io.WriteCloser
}

type closeWriter interface{ CloseWrite() error }

// frames scrubs each message of a WebSocket's server, and frames it anew.
func (s *scrubber) frames(server io.Reader) io.Reader {
	f := &reframer{server: bufio.NewReader(server), message: stream{scrubber: s}}
	return &outflow{fill: func(out, _ []byte) ([]byte, error) { return f.next(out) }}
}

type reframer struct {
	server    *bufio.Reader
	message   stream
	inMessage bool

	head byte   // the first byte of the frame that is being read
	left uint64 // of its payload

	piece, scrubbed []byte
}

// next appends one frame to out.
func (f *reframer) next(out []byte) ([]byte, error) {
	if f.left == 0 {
		if err := f.readHead(); err != nil {
			return out, err
		}
	}
	size := int(min(f.left, maxPiece))
	f.piece = slices.Grow(f.piece[:0], size)[:size]
	if err := f.readRest(f.piece); err != nil {
		return out, err
	}
	f.left -= uint64(size)

	if f.head&controlBit != 0 { // it may come between a message's fragments, and is no part of it
		payload, _ := f.message.scrub(nil, f.piece, true)
		if len(payload) > maxControl { // a close has two bytes of code, and then must be UTF-8
			payload = append(payload[:2], bytes.ToValidUTF8(payload[2:maxControl], nil)...)
		}
		return appendFrame(out, f.head, payload), nil
	}
	head := f.head
	if f.left > 0 {
		head &^= finalBit
		f.head = f.head&^opcodeBits | continuation
	}
	f.inMessage = head&finalBit == 0
	f.scrubbed = f.message.next(f.scrubbed[:0], f.piece, !f.inMessage)
	return appendFrame(out, head, f.scrubbed), nil
}

func (f *reframer) readHead() error {
	var head [2]byte
	if _, err := io.ReadFull(f.server, head[:]); err != nil {
		return err
	}
	f.head, f.left = head[0], uint64(head[1]&^maskedBit)
	if f.left > maxControl {
		var length [8]byte
		from := 0
		if f.left == 126 {
			from = 6
		}
		if err := f.readRest(length[from:]); err != nil {
			return err
		}
		f.left = binary.BigEndian.Uint64(length[:])
	}
	wellPlaced := f.inMessage == (f.head&opcodeBits == continuation)
	if f.head&controlBit != 0 {
		wellPlaced = f.head&finalBit != 0 && f.left <= maxControl
	}
	if !wellPlaced || f.head&reservedBits != 0 || head[1]&maskedBit != 0 {
		return errBadFrame
	}
	return nil
}

// readRest reads part of a frame that has begun.
func (f *reframer) readRest(p []byte) error {
	_, err := io.ReadFull(f.server, p)
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func appendFrame(out []byte, head byte, payload []byte) []byte {
	switch size := len(payload); {
	case size <= maxControl:
		out = append(out, head, byte(size))
	case size <= math.MaxUint16:
		out = binary.BigEndian.AppendUint16(append(out, head, 126), uint16(size))
	default:
		out = binary.BigEndian.AppendUint64(append(out, head, 127), uint64(size))
	}
	return append(out, payload...)
}
