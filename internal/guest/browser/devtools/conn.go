// Package devtools speaks the DevTools protocol over Chromium's pipe, and shares
// the pipe with other clients.
package devtools

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"
)

// maxMessage bounds what Chromium says at once, and what waits for a [Client].
const maxMessage = 256 << 20

// ErrClosed says that the connection has ended.
var ErrClosed = errors.New("the connection to the browser has ended")

// Error is Chromium's refusal of a command.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// errNoSession is worded as Chromium's own, which clients recognise.
var errNoSession = &Error{Code: -32001, Message: "Session with given id not found."}

// Message is a command, a reply or an event.
type Message struct {
	ID      *int64          `json:"id,omitempty"`
	Session string          `json:"sessionId,omitempty"`
	Method  string          `json:"method,omitempty"`
	Params  json.RawMessage `json:"params,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Error   *Error          `json:"error,omitempty"`
}

// Conn is the connection to a browser.
type Conn struct {
	commands chan []byte
	done     chan struct{}

	mu       sync.Mutex
	lastID   int64
	pending  map[int64]command
	sessions map[string]route
}

type command struct {
	session string
	reply   func(Message)
}

// route says where a session's events go. It inherits that from its parent.
type route struct {
	parent string
	listen func(Message)
}

// Open starts a connection, which lasts until reading or writing fails. It gives
// events to listen one at a time and in order with replies, so listen must not
// wait for a command.
func Open(from io.Reader, to io.Writer, listen func(Message)) *Conn {
	c := &Conn{
		commands: make(chan []byte), done: make(chan struct{}),
		pending: map[int64]command{}, sessions: map[string]route{"": {listen: listen}},
	}
	go c.read(from)
	go c.write(to)
	return c
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.done }

func (c *Conn) write(to io.Writer) {
	for {
		select {
		case text := <-c.commands:
			_, _ = to.Write(append(text, 0)) // the reader sees the same end
		case <-c.done:
			return
		}
	}
}

func (c *Conn) read(from io.Reader) {
	defer close(c.done)
	limited := &io.LimitedReader{R: from}
	messages := bufio.NewReaderSize(limited, 64<<10)
	for {
		limited.N = maxMessage
		text, err := messages.ReadBytes(0)
		if err != nil {
			return
		}
		var m Message
		switch err := json.Unmarshal(text[:len(text)-1], &m); {
		case m.ID != nil:
			c.answer(*m.ID, m)
		case err == nil:
			c.announce(m)
		}
	}
}

func (c *Conn) answer(id int64, reply Message) {
	if command, ok := c.forget(id); ok {
		command.reply(reply)
	}
}

func (c *Conn) forget(id int64) (command, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	command, ok := c.pending[id]
	delete(c.pending, id)
	return command, ok
}

func (c *Conn) announce(event Message) {
	var child struct{ SessionID string }
	var orphans []int64
	c.mu.Lock()
	to, known := c.sessions[event.Session]
	switch {
	case !known:
	case event.Method == "Target.attachedToTarget" && json.Unmarshal(event.Params, &child) == nil:
		c.sessions[child.SessionID] = route{parent: event.Session, listen: to.listen}
	case event.Method == "Target.detachedFromTarget" && json.Unmarshal(event.Params, &child) == nil:
		orphans = c.drop(child.SessionID)
	}
	c.mu.Unlock()
	if known {
		to.listen(event)
	}
	for _, id := range orphans {
		c.answer(id, Message{Error: errNoSession})
	}
}

// drop forgets a session and those beneath it. It returns their commands, which
// Chromium will not answer.
func (c *Conn) drop(session string) (orphans []int64) {
	if session == "" {
		return nil
	}
	delete(c.sessions, session)
	for id, command := range c.pending {
		if command.session == session {
			orphans = append(orphans, id)
		}
	}
	for child, route := range c.sessions {
		if route.parent == session {
			orphans = append(orphans, c.drop(child)...)
		}
	}
	return orphans
}

// send numbers a command and passes it on. Unless it fails, reply is called as a
// listener is.
func (c *Conn) send(ctx context.Context, m Message, reply func(Message)) (id int64, err error) {
	c.mu.Lock()
	c.lastID++
	id = c.lastID
	_, known := c.sessions[m.Session]
	c.pending[id] = command{session: m.Session, reply: reply}
	c.mu.Unlock()
	defer func() {
		if err != nil {
			c.forget(id)
		}
	}()

	if !known {
		return id, errNoSession
	}
	m.ID = &id
	text, err := json.Marshal(m)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return id, err
	}
	select {
	case c.commands <- text:
		return id, nil
	case <-c.done:
		return id, ErrClosed
	case <-ctx.Done():
		return id, ctx.Err()
	}
}
