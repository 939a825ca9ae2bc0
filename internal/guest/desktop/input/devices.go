// Package input moves the pointer and presses keys on a display, through XTEST.
package input

import (
	"context"
	"image"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/damage"
	"github.com/jezek/xgb/xproto"
	"github.com/jezek/xgb/xtest"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// Devices are a display's pointer and keyboard. They serve one caller at a time.
type Devices struct {
	conn  *xgb.Conn
	root  xproto.Window
	probe xproto.Window // ours, and never shown
	paint damage.Damage // the id that each awaitRepaint uses
	atoms struct{ protocols, ping, askExtents, extents, dragSelection xproto.Atom }

	mu      sync.Mutex
	awaited map[*expectation]bool
	gone    chan struct{}

	buttons uint16 // the mask of those that we hold
	clicked bool   // since the window manager last caught up
	pings   uint32
	spares  spares
}

// patience is how long the X server, or a program that must answer, may take.
const patience = 15 * time.Second

// Open connects to the display.
func Open(server *display.Server) (*Devices, error) {
	conn, err := server.Dial()
	if err != nil {
		return nil, err
	}
	d := &Devices{
		conn: conn, root: xproto.Setup(conn).DefaultScreen(conn).Root,
		awaited: map[*expectation]bool{}, gone: make(chan struct{}), spares: newSpares(),
	}
	go d.readEvents()
	if err := d.setUp(context.Background()); err != nil {
		d.Close()
		return nil, err
	}
	return d, nil
}

func (d *Devices) setUp(ctx context.Context) (err error) {
	if d.probe, err = xproto.NewWindowId(d.conn); err != nil {
		return err
	}
	if d.paint, err = damage.NewDamageId(d.conn); err != nil {
		return err
	}
	xproto.CreateWindow(d.conn, 0, d.probe, d.root, 0, 0, 1, 1, 0, xproto.WindowClassInputOnly, 0,
		xproto.CwEventMask, []uint32{xproto.EventMaskPropertyChange})
	d.listen(d.root, xproto.EventMaskSubstructureNotify) // for the answers to pings

	cookies := map[*xproto.Atom]xproto.InternAtomCookie{}
	for name, atom := range map[string]*xproto.Atom{
		"WM_PROTOCOLS": &d.atoms.protocols, "_NET_WM_PING": &d.atoms.ping, "XdndSelection": &d.atoms.dragSelection,
		"_NET_REQUEST_FRAME_EXTENTS": &d.atoms.askExtents, "_NET_FRAME_EXTENTS": &d.atoms.extents,
	} {
		cookies[atom] = xproto.InternAtom(d.conn, false, uint16(len(name)), name)
	}
	for atom, cookie := range cookies {
		interned, err := reply(ctx, cookie.Reply)
		if err != nil {
			return err
		}
		*atom = interned.Atom
	}
	return nil
}

// Close disconnects. What is held stays held.
func (d *Devices) Close() { d.conn.Close() }

// Release lets go of every key and button that is down.
func (d *Devices) Release() error {
	ctx := context.Background()
	for _, button := range buttons {
		d.setButton(button, false) // the server drops the release of one that is up
	}
	board, err := d.readKeyboard(ctx)
	if err != nil {
		return err
	}
	for code := range board.down {
		board.release(code)
	}
	return d.sync(ctx)
}

func (d *Devices) fake(event, detail byte, at image.Point) {
	xtest.FakeInput(d.conn, event, detail, xproto.TimeCurrentTime, d.root, int16(at.X), int16(at.Y), 0)
}

// sync returns when the server has carried out all that we sent.
func (d *Devices) sync(ctx context.Context) error {
	_, err := reply(ctx, xproto.GetInputFocus(d.conn).Reply)
	return err
}

var errServerHangs = api.Errorf(api.TimedOut, "the X server did not take input for %s", patience).
	WithHint("a program may have grabbed it")

func reply[T any](ctx context.Context, get func() (T, error)) (T, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errServerHangs)
	defer cancel()
	result, err := display.Await(ctx, get)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return result, err
}
