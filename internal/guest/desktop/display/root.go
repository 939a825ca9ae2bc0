package display

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"image"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/xproto"
)

// background is the colour of the empty desktop. Black would pass for a failure.
const background = 0x4a6078

// resources are the defaults of programs, as xrdb would set them.
//
//go:embed settings/Xresources
var resources []byte

// root follows what happens on the root window.
type root struct {
	conn   *xgb.Conn
	window xproto.Window

	probe xproto.Window // never mapped; see ask

	managerCheck xproto.Atom

	asking sync.Mutex
	asked  int16

	mu      sync.Mutex
	now     rootState
	changed chan struct{} // closed and replaced at every change
}

type rootState struct {
	size     image.Point
	managed  bool  // a window manager has announced itself
	answered int16 // the last question that it has dealt with
	failure  error // why there will be none any more
}

// watchRoot dresses the root window and follows it until the connection ends.
func watchRoot(conn *xgb.Conn) (*root, error) {
	screen := xproto.Setup(conn).DefaultScreen(conn)
	r := &root{conn: conn, window: screen.Root, changed: make(chan struct{})}
	r.now.size = image.Pt(int(screen.WidthInPixels), int(screen.HeightInPixels))
	xproto.ChangeWindowAttributes(conn, r.window, xproto.CwBackPixel|xproto.CwEventMask,
		[]uint32{background, xproto.EventMaskStructureNotify | xproto.EventMaskPropertyChange})
	xproto.ClearArea(conn, false, r.window, 0, 0, 0, 0)
	xproto.ChangeProperty(conn, xproto.PropModeReplace, r.window, xproto.AtomResourceManager, xproto.AtomString,
		8, uint32(len(resources)), resources)
	var err error
	if r.probe, err = xproto.NewWindowId(conn); err != nil {
		return nil, ErrGone
	}
	xproto.CreateWindow(conn, 0, r.probe, r.window, 0, 0, 1, 1, 0, xproto.WindowClassInputOnly, 0,
		xproto.CwEventMask, []uint32{xproto.EventMaskStructureNotify})
	if err := Intern(conn, map[string]*xproto.Atom{"_NET_SUPPORTING_WM_CHECK": &r.managerCheck}); err != nil {
		return nil, err
	}
	go r.follow()
	return r, nil
}

// Intern looks up atoms by their names, in one round trip.
func Intern(conn *xgb.Conn, atoms map[string]*xproto.Atom) error {
	cookies := map[string]xproto.InternAtomCookie{}
	for name := range atoms {
		cookies[name] = xproto.InternAtom(conn, false, uint16(len(name)), name)
	}
	for name, cookie := range cookies {
		reply, err := cookie.Reply()
		if err != nil {
			return ErrGone
		}
		*atoms[name] = reply.Atom
	}
	return nil
}

func (r *root) follow() {
	for {
		event, err := r.conn.WaitForEvent()
		switch event := event.(type) {
		case xproto.ConfigureNotifyEvent:
			if event.Window == r.probe {
				r.update(func(s *rootState) { s.answered = event.X })
			} else {
				r.update(func(s *rootState) { s.size = image.Pt(int(event.Width), int(event.Height)) })
			}
		case xproto.PropertyNotifyEvent:
			if event.Atom == r.managerCheck {
				r.update(func(s *rootState) { s.managed = event.State == xproto.PropertyNewValue })
			}
		case nil:
			if err == nil {
				r.fail(ErrGone)
				return
			}
		}
	}
}

// state returns how things are, and a channel that is closed when they change.
func (r *root) state() (rootState, <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now, r.changed
}

func (r *root) update(change func(*rootState)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change(&r.now)
	close(r.changed)
	r.changed = make(chan struct{})
}

func (r *root) fail(err error) {
	r.update(func(s *rootState) { s.failure = cmp.Or(s.failure, err) })
}

var errNotYet = errors.New("not yet")

// await waits for a condition. It returns errNotYet if giveUp comes first.
func (r *root) await(ctx context.Context, giveUp <-chan time.Time, condition func(rootState) bool) error {
	for {
		state, changed := r.state()
		if state.failure != nil || condition(state) {
			return state.failure
		}
		select {
		case <-changed:
		case <-giveUp:
			return errNotYet
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
