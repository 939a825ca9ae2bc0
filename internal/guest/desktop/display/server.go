// Package display runs an X server with a window manager, and connects to it.
package display

import (
	"context"
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// Config says which display to start.
type Config struct {
	Folder string // for all that it writes
	Number int
	Size   api.Resolution
	// SharedNetwork says that strangers can reach the display's socket, so that it
	// must ask for the cookie in Folder.
	SharedNetwork bool
	Env           []string
}

// Server is a running Xvnc with its window manager. It is safe for concurrent use.
type Server struct {
	config Config
	cookie [16]byte
	xvnc   *child.Process
	root   *root

	started  chan struct{}
	startErr error // set before started closes

	supervisor sync.WaitGroup
	resizing   sync.Mutex
}

// Start returns when the display is ready for screenshots. For windows, see [Server.AwaitStart].
func Start(ctx context.Context, config Config) (_ *Server, err error) {
	if err := checkSize(config.Size); err != nil {
		return nil, err
	}
	xvnc, err := child.Find("Xtigervnc", "Xvnc")
	if err != nil {
		return nil, api.AsError(err).WithHint("install TigerVNC's server: apt install tigervnc-standalone-server")
	}
	openbox, err := child.Find("openbox")
	if err != nil {
		return nil, api.AsError(err).WithHint("install it: apt install openbox")
	}
	if err := os.MkdirAll(config.Folder, 0o700); err != nil {
		return nil, err
	}
	s := &Server{config: config, started: make(chan struct{})}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := s.writeCookie(); err != nil {
		return nil, err
	}
	if err := s.writeSettings(); err != nil {
		return nil, err
	}
	if err := s.startXvnc(ctx, xvnc); err != nil {
		return nil, err
	}
	conn, err := Await(ctx, s.Dial)
	if err != nil {
		return nil, err
	}
	if s.root, err = watchRoot(conn); err != nil {
		return nil, err
	}
	s.supervisor.Go(func() { s.superviseManager(openbox) })
	go func() {
		s.startErr = s.AwaitManager(context.Background())
		close(s.started)
	}()
	return s, nil
}

// AwaitStart returns when the window manager has started, which takes as long
// again as the X server.
func (s *Server) AwaitStart(ctx context.Context) error {
	select {
	case <-s.started:
		if errors.Is(s.startErr, api.TimedOut) { // it may have come since
			return s.AwaitManager(ctx)
		}
		return s.startErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Done is closed when the X server has ended.
func (s *Server) Done() <-chan struct{} { return s.xvnc.Done() }

// Cause says why it did.
func (s *Server) Cause() string { return s.xvnc.Cause() }

// Size returns the screen's size, whoever set it, without a round trip.
func (s *Server) Size() image.Point {
	state, _ := s.root.state()
	return state.size
}

// Env returns the environment that was given, with what leads a program here.
func (s *Server) Env() []string {
	return slices.Concat(s.config.Env, []string{"DISPLAY=" + s.name(), "XAUTHORITY=" + s.path(cookieFile)})
}

// Close ends the X server, and with it every connection.
func (s *Server) Close() {
	if s.xvnc != nil {
		s.xvnc.Stop()
	}
	s.supervisor.Wait()
}

func (s *Server) name() string { return ":" + strconv.Itoa(s.config.Number) }

func (s *Server) socket() string { return fmt.Sprintf("@/tmp/.X11-unix/X%d", s.config.Number) }

func (s *Server) path(name string) string { return filepath.Join(s.config.Folder, name) }

// privateEnv is for our own programs, whose caches must stay out of the home.
func (s *Server) privateEnv() []string {
	return append(s.Env(),
		"XDG_RUNTIME_DIR="+s.config.Folder, "XDG_CACHE_HOME="+s.path("cache"), "XDG_CONFIG_HOME="+s.path(settingsFolder))
}
