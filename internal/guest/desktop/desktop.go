// Package desktop carries out actions on a sandbox's screen, and keeps that
// screen alive. It runs inside the sandbox, as its user.
package desktop

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/desktop/access"
	"github.com/fumehood/fumehood/internal/guest/desktop/clipboard"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
	"github.com/fumehood/fumehood/internal/guest/desktop/input"
	"github.com/fumehood/fumehood/internal/guest/desktop/screen"
	"github.com/fumehood/fumehood/internal/guest/desktop/windows"
	"github.com/fumehood/fumehood/internal/wire"
)

const (
	startPatience = 20 * time.Second
	// steady is how long a server must have run to be started again with no call waiting.
	steady = 2 * time.Second
	// deathNotice is how long after its connection broke word may come that a server has died.
	deathNotice = time.Second
)

// Desktop is a screen, through any number of X servers.
type Desktop struct {
	config display.Config
	lost   func()
	bus    func() (*access.Bus, error)
	hands  chan struct{} // full while a batch has the mouse and the keyboard

	mu    sync.Mutex
	seat  *seat // nil until a server has started
	crash error // that no action has reported
}

// seat is one X server, and the connections to it.
type seat struct {
	server    *display.Server
	screen    *screen.Screen
	windows   *windows.Manager
	devices   *input.Devices
	clipboard *clipboard.Clipboard
	closers   []func()
}

// New begins to start a desktop. lost is called whenever its X server has died.
func New(config display.Config, lost func()) *Desktop {
	d := &Desktop{config: config, lost: lost, hands: make(chan struct{}, 1)}
	d.bus = untilSuccess(func() (*access.Bus, error) { return access.StartBus(config.Folder, config.Env) })
	go d.take(false) //nolint:errcheck // the first call tries again, and reports
	return d
}

// untilSuccess is [sync.OnceValues], but for a failure, which the user may mend.
func untilSuccess[T any](open func() (*T, error)) func() (*T, error) {
	var mu sync.Mutex
	var opened *T
	return func() (_ *T, err error) {
		mu.Lock()
		defer mu.Unlock()
		if opened == nil {
			opened, err = open()
		}
		return opened, err
	}
}

// Ready waits for the screen. A crash is reported once.
func (d *Desktop) Ready(ctx context.Context, readiness wire.Readiness) error {
	s, err := d.take(readiness.Report)
	if err == nil && readiness.Windows {
		err = s.server.AwaitStart(ctx)
	}
	return err
}

// Touch says that something other than a desktop action is about to change the screen.
func (d *Desktop) Touch(ctx context.Context) error {
	s, err := d.take(true)
	if err != nil {
		return err
	}
	s.screen.Mark()
	return s.server.AwaitStart(ctx)
}

// VNC returns a connection to the screen's VNC server.
func (d *Desktop) VNC(ctx context.Context, control bool) (net.Conn, error) {
	s, err := d.take(false)
	if err != nil {
		return nil, err
	}
	return s.server.VNC(ctx, control)
}

// take returns the seat, after starting a server if none is alive.
func (d *Desktop) take(report bool) (_ *seat, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.seat; s != nil && s.died(0) {
		d.crash = api.Errorf(api.Crashed, "the X server crashed (%s) and was started again; its windows are gone", s.server.Cause()).
			WithHint("take a screenshot, and launch them again")
		d.config.Size = api.Resolution{Width: s.screen.Size().X, Height: s.screen.Size().Y}
		d.seat = nil
		d.lost()
		s.close()
	}
	if d.seat == nil {
		if d.seat, err = d.start(); err != nil {
			return nil, err
		}
		go d.outlive(d.seat)
	}
	if report {
		err, d.crash = d.crash, nil
	}
	return d.seat, err
}

// outlive is for commands, which expect a display whether or not an action comes.
func (d *Desktop) outlive(s *seat) {
	began := time.Now()
	if <-s.server.Done(); time.Since(began) >= steady {
		_, _ = d.take(false) // the next call tries again, and reports
	}
}

func (d *Desktop) start() (_ *seat, err error) {
	ctx, cancel := context.WithTimeoutCause(context.Background(), startPatience, api.Errorf(api.TimedOut, "the desktop did not start within %s", startPatience))
	defer cancel()
	var starting sync.WaitGroup
	defer starting.Wait()
	starting.Go(func() { _, _ = d.bus() }) // only the tree needs it, which then says why it is missing

	s := new(seat)
	if s.server, err = display.Start(ctx, d.config); err != nil {
		return nil, err
	}
	err = errors.Join(connect(s, &s.screen, screen.Open), connect(s, &s.windows, windows.Open),
		connect(s, &s.devices, input.Open), connect(s, &s.clipboard, clipboard.Open))
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func connect[Part interface{ Close() }](s *seat, part *Part, open func(*display.Server) (Part, error)) (err error) {
	if *part, err = open(s.server); err == nil {
		s.closers = append(s.closers, (*part).Close)
	}
	return err
}

func (s *seat) close() {
	s.server.Close()
	for _, closePart := range s.closers {
		closePart()
	}
}

func (s *seat) died(within time.Duration) bool {
	select {
	case <-s.server.Done():
		return true
	default:
		if within == 0 {
			return false
		}
	}
	select {
	case <-s.server.Done():
		return true
	case <-time.After(within):
		return false
	}
}
