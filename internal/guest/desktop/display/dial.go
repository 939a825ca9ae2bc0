package display

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/damage"
	"github.com/jezek/xgb/shm"
	"github.com/jezek/xgb/xfixes"
	"github.com/jezek/xgb/xtest"

	"github.com/fumehood/fumehood/api"
)

// ErrGone is the failure of a request whose connection has ended.
var ErrGone = api.Errorf(api.Crashed, "the X server has ended")

// Patience is how long the X server may take to answer.
const Patience = 15 * time.Second

// ErrHangs is the failure of a request that took longer.
var ErrHangs = api.Errorf(api.TimedOut, "the X server did not answer within %s", Patience).
	WithHint("a program may have grabbed or stopped it; end that program, or stop and start the sandbox")

func init() { xgb.Logger.SetOutput(io.Discard) }

// Dial makes a connection on which DAMAGE, MIT-SHM, XFIXES and XTEST are set up.
//
// Call no extension's Init: it writes global maps that every connection reads.
// Keep reading the events, also if you asked for none: each change of the keymap
// sends one to everybody, and xgb stops reading replies when its queue is full.
func (s *Server) Dial() (*xgb.Conn, error) {
	conn, _, err := s.Connect()
	return conn, err
}

// Connect is Dial, with a way to end the connection at once and so fail all that
// waits on it. The connection's own Close first waits for the server to answer.
func (s *Server) Connect() (conn *xgb.Conn, hangUp func(), err error) {
	socket, err := net.Dial("unix", s.socket())
	if err != nil {
		return nil, nil, ErrGone
	}
	conn, err = xgb.NewConnNet(&greeter{Conn: socket, greeting: s.greeting()})
	if err == nil {
		err = setUpExtensions(conn)
	}
	if err != nil {
		socket.Close()
		return nil, nil, fmt.Errorf("connect to the display %s: %w", s.name(), err)
	}
	return conn, func() { socket.Close() }, nil
}

// Await returns the result of a call that waits for the X server, such as a
// cookie's Reply, unless ctx ends or [Patience] runs out first. xgb itself would
// wait for as long as the server is stopped, or is grabbed by another client.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		if errors.Is(err, io.EOF) {
			return none, ErrGone
		}
		return result, err
	case <-time.After(Patience):
		return none, ErrHangs
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

// greeter replaces the first thing written to it. xgb would offer the cookie that
// this process's environment leads to, and has no way to be given one.
type greeter struct {
	net.Conn
	greeting []byte
}

func (g *greeter) Write(p []byte) (int, error) {
	if g.greeting == nil {
		return g.Conn.Write(p)
	}
	_, err := g.Conn.Write(g.greeting)
	g.greeting = nil
	return len(p), err
}

// greeting is X11's connection setup, little-endian, with our cookie.
func (s *Server) greeting() []byte {
	message := make([]byte, 12+xgb.Pad(len(cookieScheme)))
	message[0] = 'l'
	xgb.Put16(message[2:], 11)
	xgb.Put16(message[6:], uint16(len(cookieScheme)))
	xgb.Put16(message[8:], uint16(len(s.cookie)))
	copy(message[12:], cookieScheme)
	return append(message, s.cookie[:]...)
}

// extensions holds the opcodes that the first connection learned. One program with
// one list of extensions numbers them alike at every start.
var extensions struct {
	sync.Mutex
	opcodes map[string]byte
}

func setUpExtensions(conn *xgb.Conn) error {
	extensions.Lock()
	defer extensions.Unlock()
	if extensions.opcodes == nil {
		if err := errors.Join(damage.Init(conn), shm.Init(conn), xfixes.Init(conn), xtest.Init(conn)); err != nil {
			return err
		}
		extensions.opcodes = maps.Clone(conn.Extensions)
	}
	maps.Copy(conn.Extensions, extensions.opcodes)
	// These two refuse a client that has not named its version.
	xfixes.QueryVersion(conn, 4, 0)
	damage.QueryVersion(conn, 1, 1)
	return nil
}
