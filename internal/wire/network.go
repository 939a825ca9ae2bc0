package wire

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/netip"
	"syscall"
)

// PostFolder holds the files that the daemon posts for programs inside. It is
// in memory, so they are never among the sandbox's writes.
const PostFolder = "/dev/fumehood"

// MaxPost is the most that one post can take from a file, and again from its data.
const MaxPost = 2 << 20

// Post replaces a file in [PostFolder] at a stroke, with one that all can read.
// Data follows the request as a body, and the reply is empty.
type Post struct {
	Name string `json:"name"`
	// After are paths inside. The data is put after the text of the first that is
	// a regular file, which all may read, of at most [MaxPost] bytes.
	After []string `json:"after,omitempty"`
}

// Socket asks which job sent a packet. The reply is its number, or 0.
type Socket struct {
	Protocol string         `json:"protocol"` // "tcp", "udp", "icmp" or a number
	From     netip.AddrPort `json:"from"`
	To       netip.AddrPort `json:"to"`
	// Search has the guest look for the socket even if the newest job has been
	// alone. Otherwise that job is the answer, whether or not it has ended.
	Search bool `json:"search,omitempty"`
}

// Forward connects to a server of the sandbox. The reply is empty, and then each
// side sends a body.
type Forward struct {
	Port int `json:"port"`
}

// Duplex is a connection whose two directions end apart.
type Duplex interface {
	io.ReadWriter
	CloseWrite() error
}

// Whole is a [Duplex] whose two directions end together.
type Whole struct{ io.ReadWriteCloser }

// CloseWrite closes it.
func (w Whole) CloseWrite() error { return w.Close() }

// Post posts a file.
func (c *Client) Post(ctx context.Context, post *Post, data []byte) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errImpatient)
	defer cancel()
	return c.deliver(ctx, Request{Post: post}, data)
}

// Owner returns the job that has a socket, or 0 if that cannot be told.
func (c *Client) Owner(ctx context.Context, socket *Socket) (job int, err error) {
	err = c.ask(ctx, Request{Owner: socket}, &job)
	return job, err
}

// Forward joins conn to the sandbox's server on a port, until both directions
// end or one fails. The caller then closes conn, which may still be being read.
func (c *Client) Forward(ctx context.Context, port int, conn Duplex) error {
	call, err := c.open(ctx, Request{Forward: &Forward{Port: port}})
	if err != nil {
		return err
	}
	defer call.Close()
	if err := call.Receive(&struct{}{}); err != nil {
		return err
	}
	call.loosen()
	return call.Join(conn)
}

// Join sends what conn has to say as a body, and gives it the other side's, until
// both have ended or one fails. No call can follow it on the stream.
func (s *Stream) Join(conn Duplex) error {
	sent, received := make(chan error, 1), make(chan error, 1)
	go func() { sent <- s.sendFrom(conn) }()
	go func() {
		_, err := io.Copy(struct{ io.Writer }{conn}, s.BodyReader())
		if err == nil {
			_ = conn.CloseWrite() // if it has gone, reading it says so
		}
		received <- err
	}()
	select {
	case err := <-sent:
		if errors.Is(err, ErrLost) {
			// What the other side sent before it went is still to be passed on.
			return cmp.Or(s.await(received), err)
		}
		if err != nil {
			return err
		}
		return s.await(received)
	case err := <-received:
		if !errors.Is(err, ErrLost) && (errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)) {
			_ = s.await(sent) // a server may answer and hang up before it has read all
		}
		if err != nil {
			return err
		}
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
	select {
	case err := <-sent:
		return err
	case <-s.HungUp():
		return nil // it has all that it wants
	}
}

func (s *Stream) sendFrom(conn io.Reader) error {
	body := s.BodyWriter()
	if _, err := io.Copy(body, struct{ io.Reader }{conn}); err != nil {
		return err
	}
	return body.Close()
}

func (s *Stream) await(result <-chan error) error {
	select {
	case err := <-result:
		return err
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}
