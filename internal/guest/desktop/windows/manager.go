// Package windows lists, arranges and launches the windows of a display. It asks
// the window manager, as a pager would, by the Extended Window Manager Hints.
package windows

import (
	"context"
	"sync"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// Manager is a display's windows. It is safe for concurrent use.
type Manager struct {
	server *display.Server
	conn   *xgb.Conn
	hangUp func()
	root   xproto.Window
	atoms  atoms

	mu      sync.Mutex
	changed chan struct{} // closed and replaced when the list or the focus may have
	gone    chan struct{} // closed when the connection has ended
}

type atoms struct {
	stacking, active, close, moveResize, changeState xproto.Atom
	name, visibleName, pid, kind, splash             xproto.Atom
	state, tall, wide, hidden, fullscreen            xproto.Atom
}

// Open connects to the display.
func Open(server *display.Server) (*Manager, error) {
	conn, hangUp, err := server.Connect()
	if err != nil {
		return nil, err
	}
	m := &Manager{
		server: server, conn: conn, hangUp: hangUp, root: xproto.Setup(conn).DefaultScreen(conn).Root,
		changed: make(chan struct{}), gone: make(chan struct{}),
	}
	xproto.ChangeWindowAttributes(conn, m.root, xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange})
	a := &m.atoms
	err = display.Intern(conn, map[string]*xproto.Atom{
		"_NET_CLIENT_LIST_STACKING":    &a.stacking,
		"_NET_ACTIVE_WINDOW":           &a.active,
		"_NET_CLOSE_WINDOW":            &a.close,
		"_NET_MOVERESIZE_WINDOW":       &a.moveResize,
		"WM_CHANGE_STATE":              &a.changeState,
		"_NET_WM_NAME":                 &a.name,
		"_NET_WM_VISIBLE_NAME":         &a.visibleName,
		"_NET_WM_PID":                  &a.pid,
		"_NET_WM_WINDOW_TYPE":          &a.kind,
		"_NET_WM_WINDOW_TYPE_SPLASH":   &a.splash,
		"_NET_WM_STATE":                &a.state,
		"_NET_WM_STATE_MAXIMIZED_VERT": &a.tall,
		"_NET_WM_STATE_MAXIMIZED_HORZ": &a.wide,
		"_NET_WM_STATE_HIDDEN":         &a.hidden,
		"_NET_WM_STATE_FULLSCREEN":     &a.fullscreen,
	})
	if err != nil {
		hangUp()
		return nil, err
	}
	go m.follow()
	return m, nil
}

// Close ends the connection. Launched programs go on.
func (m *Manager) Close() { m.hangUp() }

func (m *Manager) follow() {
	defer close(m.gone)
	for {
		event, err := m.conn.WaitForEvent()
		if event == nil && err == nil {
			return
		}
		if _, ok := event.(xproto.PropertyNotifyEvent); ok {
			m.announce()
		}
	}
}

// announce makes all who are in until look again.
func (m *Manager) announce() {
	m.mu.Lock()
	defer m.mu.Unlock()
	close(m.changed)
	m.changed = make(chan struct{})
}

// until shows done the windows at every change, until it is content or fails.
func (m *Manager) until(ctx context.Context, done func([]window) (bool, error)) error {
	for {
		m.mu.Lock()
		changed := m.changed
		m.mu.Unlock()
		all, err := m.list(ctx)
		if err != nil {
			return err
		}
		if ok, err := done(all); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-m.gone:
			return display.ErrGone
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
