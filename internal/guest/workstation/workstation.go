// Package workstation is the desktop program: it serves a daemon's calls on a
// sandbox's screen and its browser.
package workstation

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/guest/browser"
	"github.com/fumehood/fumehood/internal/guest/desktop"
	"github.com/fumehood/fumehood/internal/guest/desktop/display"
	"github.com/fumehood/fumehood/internal/wire"
)

type workstation struct {
	desktop *desktop.Desktop // nil with no screen
	browser *browser.Browser
	crash   atomic.Pointer[api.Error] // of the program before this one, until it is reported
}

// Serve takes connections from the guest, until that goes away.
func Serve(door *os.File) error {
	var greeting wire.Greeting
	if _, err := fdpass.Receive(door, &greeting); err != nil {
		return fmt.Errorf("this program runs inside sandboxes: %w", err)
	}
	w, err := open(greeting)
	if err != nil {
		return err
	}
	for {
		fds, err := fdpass.Receive(door, &struct{}{})
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		for _, fd := range fds {
			go wire.Serve(fdpass.Polled(fd), w.handle)
		}
	}
}

func open(greeting wire.Greeting) (*workstation, error) {
	var setup wire.DesktopSetup
	if err := json.Unmarshal(greeting.Setup, &setup); err != nil {
		return nil, err
	}
	// Other programs of this user must not take its connections.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return nil, err
	}
	_ = os.RemoveAll(wire.DesktopFolder) // the locks and sockets of one that crashed
	if err := os.MkdirAll(wire.DesktopFolder, 0o700); err != nil {
		return nil, err
	}
	for name, value := range setup.Env() { // a user's own variables may lead elsewhere
		if err := os.Setenv(name, value); err != nil {
			return nil, err
		}
	}
	w := &workstation{browser: browser.New(browser.Config{
		Folder: wire.DesktopFolder, Downloads: path.Join(cmp.Or(os.Getenv("HOME"), "/tmp"), "Downloads"), Env: os.Environ(),
		Headless: setup.Screen.IsZero(), Authority: []byte(setup.Authority), Denials: path.Join(wire.PostFolder, wire.DenialsPost),
	})}
	if !setup.Screen.IsZero() {
		config := display.Config{Folder: wire.DesktopFolder, Number: setup.Display, Size: setup.Screen, SharedNetwork: setup.SharedNetwork, Env: os.Environ()}
		w.desktop = desktop.New(config, w.browser.Close)
	}
	if greeting.Crash != "" {
		w.crash.Store(api.Errorf(api.Crashed, "the desktop program ended (%s) and was started again; its windows and tabs are gone", greeting.Crash).
			WithHint("something in the sandbox may have killed it, or memory ran out"))
	}
	return w, nil
}

func (w *workstation) handle(stream *wire.Stream, request *wire.Request) error {
	switch request.Desktop {
	case wire.CallReady:
		return answer(stream, w.ready)
	case wire.CallDesktop:
		return answer(stream, w.act)
	case wire.CallBrowser:
		return answer(stream, w.browse)
	case wire.CallVNC:
		return answer(stream, w.view)
	case wire.CallDevTools:
		return answer(stream, w.attach)
	}
	return api.Errorf(api.Unsupported, "this sandbox's desktop is too old for that call").WithHint("stop and start the sandbox")
}

func answer[Argument any](stream *wire.Stream, serve func(*wire.Stream, *Argument) error) error {
	argument := new(Argument)
	if err := stream.Receive(argument); err != nil {
		return err
	}
	return cmp.Or(serve(stream, argument), stream.Flush())
}

// untilHangUp returns a context that ends when the daemon gives up on the call.
func untilHangUp(stream *wire.Stream) context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	hungUp := stream.HungUp()
	go func() {
		<-hungUp
		cancel()
	}()
	return ctx
}

func (w *workstation) reportCrash() error {
	if crash := w.crash.Swap(nil); crash != nil {
		return crash
	}
	return nil
}

func (w *workstation) ready(stream *wire.Stream, readiness *wire.Readiness) (err error) {
	if w.desktop != nil {
		err = w.desktop.Ready(untilHangUp(stream), *readiness)
	}
	if err == nil && readiness.Report {
		err = w.reportCrash()
	}
	if err != nil {
		return err
	}
	return stream.QueueMessage(struct{}{})
}

func (w *workstation) act(stream *wire.Stream, batch *wire.DesktopBatch) error {
	if err := w.reportCrash(); err != nil {
		return err
	}
	return w.desktop.Do(untilHangUp(stream), batch, func(result *api.DesktopResult) error { return stream.QueueResult(result, result.Picture) })
}

func (w *workstation) browse(stream *wire.Stream, batch *api.BrowserBatch) error {
	if err := w.reportCrash(); err != nil {
		return err
	}
	ctx := untilHangUp(stream)
	for _, action := range batch.Actions {
		if err := w.touchScreen(ctx); err != nil {
			return err
		}
		result, err := w.browser.Do(ctx, action, batch.BrowserSettings)
		if err != nil {
			return err
		}
		if err := stream.QueueResult(&result, result.Picture); err != nil {
			return err
		}
	}
	return nil
}

func (w *workstation) touchScreen(ctx context.Context) error {
	if w.desktop == nil {
		return nil
	}
	return w.desktop.Touch(ctx)
}
