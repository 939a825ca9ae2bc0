package display

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"time"

	"github.com/jezek/xgb/xproto"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// settings has the layout of an XDG folder, for both configuration and data.
//
//go:embed settings
var settings embed.FS

const settingsFolder = "settings"

const (
	// A run of openbox is a false start if it is this short. Each in a row adds a
	// pause before the next.
	falseStart     = 2 * time.Second
	maxFalseStarts = 5
	restartPause   = 20 * time.Millisecond

	// firstReminder is when a question to openbox is first repeated. It overlooks
	// what came during its start until something more comes.
	firstReminder = 10 * time.Millisecond
	lastReminder  = time.Second
	// managerLimit is how long openbox may take. With no cache of the image's fonts,
	// it reads them all at its start.
	managerLimit = 30 * time.Second
)

func (s *Server) writeSettings() error {
	if err := os.RemoveAll(s.path(settingsFolder)); err != nil {
		return err
	}
	files, err := fs.Sub(settings, settingsFolder)
	if err != nil {
		return err
	}
	return os.CopyFS(s.path(settingsFolder), files)
}

// superviseManager keeps openbox running for as long as the X server does. If
// openbox cannot run, it ends the server, so that the failure is reported.
func (s *Server) superviseManager(program string) {
	for falseStarts := 0; ; {
		started := time.Now()
		cause := s.runManager(program)
		s.root.update(func(state *rootState) { state.managed = false })
		if falseStarts++; time.Since(started) > falseStart {
			falseStarts = 0
		}
		select {
		case <-s.Done():
			return
		case <-time.After(time.Duration(falseStarts) * restartPause):
		}
		if falseStarts == maxFalseStarts {
			s.root.fail(api.Errorf(api.Unavailable, "the window manager keeps ending: %s", cause))
			s.xvnc.Stop()
			return
		}
	}
}

// runManager runs openbox until it or the X server ends, and says why it ended.
func (s *Server) runManager(program string) string {
	cmd := exec.Command(program, "--sm-disable")
	cmd.Dir = s.config.Folder
	cmd.Env = append(s.privateEnv(),
		"XDG_DATA_HOME="+s.path(settingsFolder),
		"LC_ALL=C.UTF-8",         // the titles of old programs pass through the locale
		"XCOMPOSEFILE=/dev/null", // it takes no text, and the real table costs it 50 ms
	)
	openbox, err := child.Start(cmd)
	if err != nil {
		return err.Error()
	}
	select {
	case <-openbox.Done():
	case <-s.Done():
	}
	openbox.Stop()
	return openbox.Cause()
}

// AwaitManager returns when the window manager has dealt with all that the X server
// has sent it so far: a request about a window, or the press of a button, which it
// holds back while it moves the focus.
func (s *Server) AwaitManager(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, managerLimit, api.Errorf(api.TimedOut, "the window manager does not answer"))
	defer cancel()
	if err := s.root.await(ctx, nil, func(state rootState) bool { return state.managed }); err != nil {
		return err
	}
	question := s.root.ask()
	answered := func(state rootState) bool { return state.answered-question >= 0 } // the numbers wrap around
	for patience := firstReminder; ; patience = min(2*patience, lastReminder) {
		if err := s.root.await(ctx, time.After(patience), answered); !errors.Is(err, errNotYet) {
			return err
		}
		s.root.ask()
	}
}

// ask moves the probe to the next number. The X server leaves that to the window
// manager, which does it in its turn.
func (r *root) ask() int16 {
	r.asking.Lock()
	defer r.asking.Unlock()
	r.asked++
	xproto.ConfigureWindow(r.conn, r.probe, xproto.ConfigWindowX, []uint32{uint32(r.asked)})
	return r.asked
}
