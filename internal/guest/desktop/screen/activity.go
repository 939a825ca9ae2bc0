package screen

import (
	"context"
	"image"
	"sync"
	"time"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/damage"
	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

// activity follows where and when the screen is drawn on.
type activity struct {
	conn    *xgb.Conn
	root    xproto.Window
	mailbox xproto.Window // an unmapped window, for messages to ourselves

	gone chan struct{} // closed when the connection has ended

	mu       sync.Mutex
	screen   image.Rectangle
	stale    image.Rectangle // around all that was drawn since the mirror was fetched
	drawn    time.Time       // when anything but a caret last was
	marked   time.Time
	watchers map[*watcher]struct{}
	letters  []chan struct{} // one for each message that is on its way, oldest first

	posting sync.Mutex // keeps messages in the order of letters
}

// watcher is told of drawing.
type watcher struct {
	wake  chan struct{}
	gone  <-chan struct{}
	dirty image.Rectangle // guarded by the activity's lock
}

func watchActivity(conn *xgb.Conn) (*activity, error) {
	a := &activity{
		conn: conn, root: xproto.Setup(conn).DefaultScreen(conn).Root, watchers: map[*watcher]struct{}{},
		gone: make(chan struct{}),
	}
	mailbox, err := xproto.NewWindowId(conn)
	if err != nil {
		return nil, display.ErrGone
	}
	reports, err := damage.NewDamageId(conn)
	if err != nil {
		return nil, display.ErrGone
	}
	a.mailbox = mailbox
	xproto.CreateWindow(conn, 0, mailbox, a.root, 0, 0, 1, 1, 0, xproto.WindowClassInputOnly, 0, 0, nil)
	xproto.ChangeWindowAttributes(conn, a.root, xproto.CwEventMask, []uint32{xproto.EventMaskStructureNotify})
	// Only raw rectangles keep the shape by which a caret is known.
	damage.Create(conn, reports, xproto.Drawable(a.root), damage.ReportLevelRawRectangles)
	geometry, err := xproto.GetGeometry(conn, xproto.Drawable(a.root)).Reply()
	if err != nil {
		return nil, display.ErrGone
	}
	a.screen = rectangle(0, 0, geometry.Width, geometry.Height)
	a.stale = a.screen
	go a.follow()
	return a, nil
}

func (a *activity) follow() {
	defer close(a.gone)
	for {
		event, err := a.conn.WaitForEvent()
		if event == nil && err == nil {
			return
		}
		a.mu.Lock()
		switch event := event.(type) {
		case damage.NotifyEvent:
			a.note(rectangle(event.Area.X, event.Area.Y, event.Area.Width, event.Area.Height))
		case xproto.ConfigureNotifyEvent:
			a.screen = rectangle(0, 0, event.Width, event.Height)
			a.note(a.screen)
		case xproto.ClientMessageEvent:
			if event.Window == a.mailbox && len(a.letters) > 0 {
				close(a.letters[0])
				a.letters = a.letters[1:]
			}
		}
		a.mu.Unlock()
	}
}

// note records that area was drawn on. The caller holds the lock.
func (a *activity) note(area image.Rectangle) {
	a.stale = a.stale.Union(area)
	if !isCaret(area) {
		a.drawn = time.Now()
	}
	for w := range a.watchers {
		w.dirty = w.dirty.Union(area)
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// isCaret reports whether area has the shape of a text cursor, which blinks while
// nothing happens.
func isCaret(area image.Rectangle) bool {
	return area.Dx() <= 4 && 8 <= area.Dy() && area.Dy() <= 48
}

// catchUp returns when all that has been drawn so far is noted. A reply would not
// show that, since xgb hands it over ahead of the events before it; an event does.
func (a *activity) catchUp(ctx context.Context) error {
	arrived := make(chan struct{})
	message := xproto.ClientMessageEvent{Format: 8, Window: a.mailbox, Data: xproto.ClientMessageDataUnionData8New(make([]byte, 20))}
	a.posting.Lock()
	a.mu.Lock()
	a.letters = append(a.letters, arrived)
	a.mu.Unlock()
	xproto.SendEvent(a.conn, false, a.mailbox, 0, string(message.Bytes()))
	a.posting.Unlock()
	select {
	case <-arrived:
	case <-a.gone:
		return display.ErrGone
	case <-time.After(display.Patience):
		return display.ErrHangs
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// watch returns a watcher, to which all that the mirror lacks is dirty.
func (a *activity) watch() (w *watcher, stop func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	w = &watcher{wake: make(chan struct{}, 1), gone: a.gone, dirty: a.stale}
	a.watchers[w] = struct{}{}
	return w, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.watchers, w)
	}
}

func (a *activity) takeDirty(w *watcher) (dirty image.Rectangle) {
	a.mu.Lock()
	defer a.mu.Unlock()
	dirty, w.dirty = w.dirty, image.Rectangle{}
	return dirty
}

// takeStale returns the screen's size and what the mirror lacks, which the caller
// then fetches or else gives back with spoil.
func (a *activity) takeStale() (size image.Point, stale image.Rectangle) {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.gone:
	default:
		stale, a.stale = a.stale.Intersect(a.screen), image.Rectangle{}
	}
	return a.screen.Size(), stale
}

func (a *activity) spoil() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.stale = a.screen
}

func (a *activity) bounds() image.Rectangle {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.screen
}

func (a *activity) mark() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.marked = time.Now()
}

func (a *activity) times() (drawn, marked time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.drawn, a.marked
}

func rectangle(x, y int16, width, height uint16) image.Rectangle {
	return image.Rect(0, 0, int(width), int(height)).Add(image.Pt(int(x), int(y)))
}
