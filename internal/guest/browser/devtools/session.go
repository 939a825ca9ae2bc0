package devtools

import (
	"context"
	"encoding/json"
)

// Params are those of a command.
type Params map[string]any

// Session addresses a target. The one with no ID is the browser itself.
type Session struct {
	Conn *Conn
	ID   string
}

// Call carries out a command and decodes what it returns into result, unless
// that is nil.
func (s Session) Call(ctx context.Context, method string, params Params, result any) error {
	return s.call(ctx, ctx, method, params, result)
}

// Insist sends a command even if ctx has ended, which only ends the wait for it.
func (s Session) Insist(ctx context.Context, method string, params Params) error {
	return s.call(context.WithoutCancel(ctx), ctx, method, params, nil)
}

func (s Session) call(sending, waiting context.Context, method string, params Params, result any) error {
	replies := make(chan Message, 1)
	id, err := s.send(sending, method, params, func(reply Message) { replies <- reply })
	if err != nil {
		return err
	}
	defer s.Conn.forget(id)
	select {
	case reply := <-replies:
		if reply.Error != nil {
			return reply.Error
		}
		if result == nil {
			return nil
		}
		return json.Unmarshal(reply.Result, result)
	case <-s.Conn.done:
		return ErrClosed
	case <-waiting.Done():
		return waiting.Err()
	}
}

// Post sends a command whose outcome does not matter, and does not wait for it.
func (s Session) Post(method string, params Params) {
	_, _ = s.send(context.Background(), method, params, func(Message) {})
}

func (s Session) send(ctx context.Context, method string, params Params, reply func(Message)) (id int64, err error) {
	command := Message{Session: s.ID, Method: method}
	if params != nil {
		if command.Params, err = json.Marshal(params); err != nil {
			return 0, err
		}
	}
	return s.Conn.send(ctx, command, reply)
}

// Listen diverts the session's events, and those of sessions that it attaches
// later, to a listener of their own.
func (s Session) Listen(listen func(Message)) {
	s.Conn.mu.Lock()
	defer s.Conn.mu.Unlock()
	if route, ok := s.Conn.sessions[s.ID]; ok {
		route.listen = listen
		s.Conn.sessions[s.ID] = route
	}
}

// descendsFrom also holds for the ancestor itself.
func (s Session) descendsFrom(ancestor string) bool {
	s.Conn.mu.Lock()
	defer s.Conn.mu.Unlock()
	for id := s.ID; id != ""; id = s.Conn.sessions[id].parent {
		if id == ancestor {
			return true
		}
	}
	return false
}
