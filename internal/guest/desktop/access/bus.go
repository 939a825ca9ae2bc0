// Package access reads what programs say about their windows through AT-SPI, the
// interface that screen readers use.
package access

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// Bus is a D-Bus daemon that serves as both the session's bus and AT-SPI's, which
// spares a second daemon and its launcher. Its methods may be called concurrently.
type Bus struct {
	folder string
	env    []string
	refs   refs

	mu     sync.Mutex
	daemon *child.Process
	conn   *dbus.Conn // made at first use
	closed bool
}

// busConfig lets the bus start AT-SPI's registry and nothing else. A host's other
// services, such as portals and key rings, would stall programs or prompt.
const busConfig = `<busconfig>
  <type>session</type>
  <listen>%s</listen>
  <auth>EXTERNAL</auth>
  <servicedir>/usr/share/dbus-1/accessibility-services</servicedir>
  <policy context="default">
    <allow user="*"/>
    <allow own="*"/>
    <allow send_destination="*"/>
    <allow receive_sender="*"/>
  </policy>
  <limit name="max_replies_per_connection">50000</limit>
</busconfig>`

const startLimit = 30 * time.Second

// StartBus returns once the socket "bus" in folder accepts connections. Programs
// find it by DBUS_SESSION_BUS_ADDRESS and AT_SPI_BUS_ADDRESS.
func StartBus(folder string, env []string) (*Bus, error) {
	b := &Bus{folder: folder}
	b.env = slices.Concat(env, []string{"DBUS_SESSION_BUS_ADDRESS=" + b.address(), "AT_SPI_BUS_ADDRESS=" + b.address()})
	if err := b.start(); err != nil {
		return nil, err
	}
	return b, nil
}

// Close ends the bus and the registry.
func (b *Bus) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.closed = true
	b.daemon.Stop()
	if b.conn != nil {
		b.conn.Close()
	}
}

func (b *Bus) address() string {
	return "unix:path=" + dbus.EscapeBusAddressValue(filepath.Join(b.folder, "bus"))
}

func (b *Bus) start() error {
	program, err := child.Find("dbus-daemon")
	if err != nil {
		return api.AsError(err).WithHint("install the packages dbus-daemon and at-spi2-core")
	}
	config := filepath.Join(b.folder, "bus.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, busConfig, html.EscapeString(b.address())), 0o600); err != nil {
		return err
	}
	ready, announce, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()

	cmd := exec.Command(program, "--nofork", "--nopidfile", "--nosyslog", "--config-file="+config, "--print-address=3")
	cmd.Env, cmd.Dir, cmd.ExtraFiles = b.env, b.folder, []*os.File{announce}
	daemon, err := child.Start(cmd)
	announce.Close()
	if err != nil {
		return err
	}
	_ = ready.SetReadDeadline(time.Now().Add(startLimit))
	if _, err := bufio.NewReader(ready).ReadString('\n'); err != nil {
		daemon.Stop()
		return api.Errorf(api.Unavailable, "dbus-daemon did not start: %s", daemon.Cause())
	}
	b.daemon = daemon
	return nil
}

// connect returns our connection, to a new daemon if the old one has died.
func (b *Bus) connect(ctx context.Context) (*dbus.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return nil, api.Errorf(api.Unavailable, "the desktop's bus is closed")
	}
	if b.conn != nil && b.conn.Connected() {
		return b.conn, nil
	}
	conn, err := b.dial(ctx)
	if err != nil && ctx.Err() == nil {
		b.daemon.Stop()
		b.refs.keepOnly(nil) // a new bus gives out the old names again
		if err = b.start(); err == nil {
			conn, err = b.dial(ctx)
		}
	}
	b.conn = conn
	return conn, err
}

func (b *Bus) dial(ctx context.Context) (*dbus.Conn, error) {
	conn, err := dbus.Dial(b.address())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err = conn.Auth(nil); err == nil {
		err = conn.Hello()
	}
	if err != nil {
		conn.Close()
		return nil, errors.Join(ctx.Err(), err)
	}
	return conn, nil
}
