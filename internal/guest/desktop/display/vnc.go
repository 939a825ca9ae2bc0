package display

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/fumehood/fumehood/internal/sockpath"
)

const securityNone = 1

// The messages of an RFB client.
const (
	setPixelFormat    = 0
	setEncodings      = 2
	requestUpdate     = 3
	keyEvent          = 4
	pointerEvent      = 5
	cutText           = 6
	continuousUpdates = 150
	fence             = 248
	setDesktopSize    = 251
	qemuKeyEvent      = 255
)

// message describes one kind of them.
type message struct {
	head     int                     // its fixed part's length, with the type
	rest     func(head []byte) int64 // the length of what follows, if anything does
	harmless bool                    // it changes only what this viewer is sent
}

var messages = map[byte]message{
	setPixelFormat:    {head: 20, harmless: true},
	requestUpdate:     {head: 10, harmless: true},
	continuousUpdates: {head: 10, harmless: true},
	setEncodings:      {head: 4, harmless: true, rest: func(h []byte) int64 { return 4 * int64(binary.BigEndian.Uint16(h[2:])) }},
	fence:             {head: 9, harmless: true, rest: func(h []byte) int64 { return int64(h[8]) }},

	keyEvent:       {head: 8},
	qemuKeyEvent:   {head: 12},
	pointerEvent:   {head: 6},
	setDesktopSize: {head: 8, rest: func(h []byte) int64 { return 16 * int64(h[6]) }},
	cutText: {head: 8, rest: func(h []byte) int64 {
		length := int64(int32(binary.BigEndian.Uint32(h[4:])))
		return max(length, -length) // a negative one marks the extended clipboard
	}},
}

// VNC returns an RFB stream from its first byte, which asks for no password.
// Without control, nothing that is written to it can change the desktop.
func (s *Server) VNC(ctx context.Context, control bool) (net.Conn, error) {
	path, release, err := sockpath.Shorten(s.path(rfbSocket))
	if err != nil {
		return nil, err
	}
	defer release()
	server, err := new(net.Dialer).DialContext(ctx, "unix", path)
	if err != nil {
		return nil, fmt.Errorf("connect to the VNC server: %w", err)
	}
	if control {
		return server, nil
	}
	viewer, ours := net.Pipe()
	go func() {
		defer ours.Close()
		_, _ = io.Copy(ours, server)
	}()
	go func() {
		defer server.Close()
		from := bufio.NewReader(ours)
		for err := passHandshake(server, from); err == nil; {
			err = passIfHarmless(server, from)
		}
	}()
	return viewer, nil
}

// passHandshake passes on the viewer's side of the handshake. The version decides
// its length, so the server is told one that it cannot read otherwise than we do.
func passHandshake(server io.Writer, viewer io.Reader) error {
	version := make([]byte, len("RFB 003.008\n"))
	if _, err := io.ReadFull(viewer, version); err != nil {
		return err
	}
	var minor int
	if _, err := fmt.Sscanf(string(version), "RFB 003.%d\n", &minor); err != nil {
		return err
	}
	choices := int64(2) // of security, and of sharing
	if minor < 7 {
		minor, choices = 3, 1
	}
	if _, err := fmt.Fprintf(server, "RFB 003.%03d\n", min(minor, 8)); err != nil {
		return err
	}
	_, err := io.CopyN(server, viewer, choices)
	return err
}

// passIfHarmless passes on the viewer's next message, or drops it.
func passIfHarmless(server io.Writer, viewer *bufio.Reader) error {
	next, err := viewer.Peek(1)
	if err != nil {
		return err
	}
	id := next[0]
	kind, known := messages[id]
	if !known {
		return fmt.Errorf("unknown RFB message %d", id)
	}
	head, err := viewer.Peek(kind.head)
	if err != nil {
		return err
	}
	length := int64(kind.head)
	if kind.rest != nil {
		length += kind.rest(head)
	}
	if !kind.harmless {
		_, err := io.CopyN(io.Discard, viewer, length)
		return err
	}
	whole := make([]byte, length)
	if _, err := io.ReadFull(viewer, whole); err != nil {
		return err
	}
	if id == setEncodings {
		whole = withoutExtendedButtons(whole)
	}
	_, err = server.Write(whole)
	return err
}

// withoutExtendedButtons takes from a list of encodings the one that, once a server
// has agreed to it, makes some pointer events a byte longer.
func withoutExtendedButtons(list []byte) []byte {
	const extendedButtons = -316
	kept := slices.Clone(list[:4])
	for encoding := range slices.Chunk(list[4:], 4) {
		if int32(binary.BigEndian.Uint32(encoding)) != extendedButtons {
			kept = append(kept, encoding...)
		}
	}
	binary.BigEndian.PutUint16(kept[2:], uint16(len(kept)/4-1))
	return kept
}
