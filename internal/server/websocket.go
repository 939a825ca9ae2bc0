package server

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"github.com/coder/websocket"
	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// socket is a request to open a WebSocket. Until it is accepted, an error is an
// ordinary error reply.
type socket struct {
	ctx     context.Context
	reply   *replyWriter
	request *http.Request
	conn    *websocket.Conn
}

// upgrade adds a route that opens a WebSocket.
func upgrade[In any](s *Server, op huma.Operation, handle func(context.Context, *In, *socket) error) {
	op.DefaultStatus = http.StatusSwitchingProtocols
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*huma.StreamResponse, error) {
		return &huma.StreamResponse{Body: func(call huma.Context) {
			k := &socket{ctx: ctx, reply: visitorOf(ctx).reply}
			k.request, _ = humago.Unwrap(call)
			var err error = api.Errorf(api.Invalid, "this route opens a WebSocket, and the request does not ask for one")
			if strings.EqualFold(k.request.Header.Get("Upgrade"), "websocket") {
				err = handle(ctx, in, k)
			}
			if k.conn != nil {
				_ = k.conn.Close(websocket.StatusNormalClosure, "") // the caller may be gone
			} else if err != nil && !k.reply.begun {
				writeError(k.reply, s.explain(ctx, err))
			}
		}}, nil
	})
}

func (k *socket) accept() (err error) {
	// Older noVNC asks for the protocol "binary". Accept refuses a page of another origin.
	if k.conn, err = websocket.Accept(k.reply, k.request, &websocket.AcceptOptions{Subprotocols: []string{"binary"}}); err == nil {
		k.conn.SetReadLimit(-1) // no message is held whole
	}
	return err
}

// acceptBytes returns a stream that is carried in binary messages.
func (k *socket) acceptBytes() (wire.Duplex, error) {
	if err := k.accept(); err != nil {
		return nil, err
	}
	return wire.Whole{ReadWriteCloser: websocket.NetConn(k.ctx, k.conn, websocket.MessageBinary)}, nil
}

// acceptMessages returns a stream in which a NUL byte ends each text message.
func (k *socket) acceptMessages() (wire.Duplex, error) {
	return &messages{socket: k}, k.accept()
}

type messages struct {
	*socket
	incoming io.Reader      // nil between messages
	outgoing io.WriteCloser // the same
}

func (m *messages) Read(data []byte) (int, error) {
	if m.incoming == nil {
		_, message, err := m.conn.Reader(m.ctx)
		if err != nil {
			return 0, io.EOF
		}
		m.incoming = io.MultiReader(message, strings.NewReader("\x00"))
	}
	size, err := m.incoming.Read(data)
	if err == io.EOF {
		m.incoming, err = nil, nil
	}
	return size, err
}

func (m *messages) Write(data []byte) (_ int, err error) {
	for rest := data; len(rest) > 0 && err == nil; {
		if m.outgoing == nil {
			if m.outgoing, err = m.conn.Writer(m.ctx, websocket.MessageText); err != nil {
				return 0, err
			}
		}
		part, after, ends := bytes.Cut(rest, []byte{0})
		if _, err = m.outgoing.Write(part); ends && err == nil {
			err, m.outgoing = m.outgoing.Close(), nil
		}
		rest = after
	}
	return len(data), err
}

func (m *messages) CloseWrite() error { return m.conn.Close(websocket.StatusNormalClosure, "") }
