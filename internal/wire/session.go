package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/fumehood/fumehood/api"
)

// patience bounds the wait for a reply that takes the guest no real work.
const patience = 30 * time.Second

func muxConfig(backlog int) *yamux.Config {
	config := yamux.DefaultConfig()
	config.LogOutput = io.Discard
	config.AcceptBacklog = backlog
	// A paused guest answers nothing, for any length of time.
	config.EnableKeepAlive = false
	config.StreamOpenTimeout = 0
	config.ConnectionWriteTimeout = 365 * 24 * time.Hour
	return config
}

// Handler answers one call. An error that it returns is sent to the caller.
type Handler func(*Stream, *Request) error

// Serve is the guest's side. It answers calls until conn ends.
func Serve(conn io.ReadWriteCloser, handle Handler) error {
	session, err := yamux.Server(conn, muxConfig(64))
	if err != nil {
		return err
	}
	defer session.Close()
	for {
		raw, err := session.AcceptStream()
		if err != nil {
			return err
		}
		go answer(NewStream(raw), handle)
	}
}

func answer(stream *Stream, handle Handler) {
	defer stream.Close()
	var request Request
	err := stream.Receive(&request)
	switch {
	case err != nil:
	case request.Hello != nil:
		err = stream.Send(Hello{Version: min(request.Hello.Version, Version)})
	default:
		err = handle(stream, &request)
	}
	if err != nil {
		_ = stream.Fail(err) // the caller may be gone
	}
}

// Client is the daemon's side of a connection to a guest.
type Client struct {
	session *yamux.Session
}

// Connect greets the guest on conn, which the client then owns.
func Connect(ctx context.Context, conn io.ReadWriteCloser) (*Client, error) {
	session, err := yamux.Client(conn, muxConfig(16))
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	client := &Client{session: session}
	var hello Hello
	defer context.AfterFunc(ctx, func() { _ = session.Close() })()
	err = client.await(ctx, Request{Hello: &Hello{Version: Version}}, &hello)
	if err == nil && hello.Version != Version {
		err = api.Errorf(api.Unsupported, "the guest speaks protocol %d, and this daemon %d", hello.Version, Version).
			WithHint("stop and start the sandbox")
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("greet the guest: %w", err), client.Close())
	}
	return client, nil
}

// Close ends the connection and every call on it. Jobs go on.
func (c *Client) Close() error { return c.session.Close() }

// Done closes when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.session.CloseChan() }

// Closed reports whether the connection has ended.
func (c *Client) Closed() bool { return c.session.IsClosed() }

// open starts a call, which ends when ctx does or when the stream is closed.
func (c *Client) open(ctx context.Context, request Request) (*Stream, error) {
	raw, err := c.session.OpenStream()
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { interrupt(raw) })
	stream := NewStream(&cancellable{Stream: raw, ctx: ctx, stop: stop})
	if err := stream.Send(request); err != nil {
		return nil, errors.Join(err, stream.Close())
	}
	return stream, nil
}

// call makes a call whose reply is one message that should come at once.
func (c *Client) call(ctx context.Context, request Request, reply any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, api.Errorf(api.Unavailable, "the guest did not answer within %s", patience))
	defer cancel()
	return c.await(ctx, request, reply)
}

// await makes a call whose reply is one message, however long that takes.
func (c *Client) await(ctx context.Context, request Request, reply any) error {
	stream, err := c.open(ctx, request)
	if err != nil {
		return err
	}
	defer stream.Close()
	return stream.Receive(reply)
}

// cancellable is a stream that reports the end of its context as such.
type cancellable struct {
	*yamux.Stream
	ctx  context.Context
	stop func() bool
}

func (c *cancellable) Read(buffer []byte) (int, error)  { return c.explain(c.Stream.Read(buffer)) }
func (c *cancellable) Write(buffer []byte) (int, error) { return c.explain(c.Stream.Write(buffer)) }

func (c *cancellable) explain(n int, err error) (int, error) {
	if err != nil && c.ctx.Err() != nil {
		err = context.Cause(c.ctx)
	}
	return n, err
}

func (c *cancellable) Close() error {
	c.stop()
	return c.Stream.Close()
}
