package devtools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
	"time"
)

const detachTimeout = 5 * time.Second

// Client is what another program takes for a connection of its own. It is a
// session with the browser, whose id the program never sees.
type Client struct {
	session Session
	ended   context.Context
	end     context.CancelCauseFunc
	arrived chan struct{}

	mu     sync.Mutex
	queue  [][]byte
	queued int // bytes
}

// Attach makes a client.
func (c *Conn) Attach(ctx context.Context) (*Client, error) {
	var attached struct{ SessionID string }
	if err := (Session{Conn: c}).Call(ctx, "Target.attachToBrowserTarget", nil, &attached); err != nil {
		return nil, err
	}
	client := &Client{session: Session{Conn: c, ID: attached.SessionID}, arrived: make(chan struct{}, 1)}
	client.ended, client.end = context.WithCancelCause(context.Background())
	client.session.Listen(client.deliver)
	return client, nil
}

// Send passes on a command, which must have an ID.
func (c *Client) Send(command Message) error {
	refuse := func(why *Error) { c.deliver(Message{ID: command.ID, Session: command.Session, Error: why}) }
	to := Session{Conn: c.session.Conn, ID: cmp.Or(command.Session, c.session.ID)}
	if c.ended.Err() == nil && !to.descendsFrom(c.session.ID) {
		refuse(errNoSession)
		return nil
	}
	_, err := to.Conn.send(c.ended, Message{Session: to.ID, Method: command.Method, Params: command.Params}, func(reply Message) {
		reply.ID, reply.Session = command.ID, command.Session
		c.deliver(reply)
	})
	if why, ok := errors.AsType[*Error](err); ok {
		refuse(why)
		return nil
	}
	return err
}

// deliver never waits, since a client that does not read would stall all others.
func (c *Client) deliver(m Message) {
	if m.Session == c.session.ID {
		m.Session = ""
	}
	text, err := json.Marshal(m)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queued+len(text) > maxMessage {
		err = errors.New("the client has fallen too far behind the browser")
	}
	if err != nil {
		c.end(err)
	}
	if c.ended.Err() != nil {
		return
	}
	c.queue, c.queued = append(c.queue, text), c.queued+len(text)
	select {
	case c.arrived <- struct{}{}:
	default:
	}
}

// Receive returns the next reply or event, and [io.EOF] once the client is closed
// or the browser has ended.
func (c *Client) Receive() ([]byte, error) {
	var end error
	for {
		if text := c.next(); text != nil {
			return text, nil
		}
		if end != nil {
			return nil, end
		}
		select {
		case <-c.arrived:
		case <-c.session.Conn.done:
			end = io.EOF
		case <-c.ended.Done():
			end = context.Cause(c.ended)
		}
	}
}

func (c *Client) next() (text []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) > 0 {
		text, c.queue[0] = c.queue[0], nil
		c.queue, c.queued = c.queue[1:], c.queued-len(text)
	}
	return text
}

// Close detaches the client. Chromium then undoes what it had set up.
func (c *Client) Close() {
	c.end(io.EOF)
	ctx, cancel := context.WithTimeout(context.Background(), detachTimeout)
	defer cancel()
	_ = Session{Conn: c.session.Conn}.Call(ctx, "Target.detachFromTarget", Params{"sessionId": c.session.ID}, nil) // the browser may be gone
}
