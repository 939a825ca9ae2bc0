// Package monitor is the first process of a microVM's sandbox on the host. It
// starts the machine, serves its files, and carries its frames and its connections.
// It trusts the keeper, and nothing that the machine says.
package monitor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/capability"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// capabilities are what it takes to serve files for every user, and to start QEMU with none.
const capabilities = 1<<unix.CAP_CHOWN | 1<<unix.CAP_DAC_OVERRIDE | 1<<unix.CAP_FOWNER | 1<<unix.CAP_FSETID |
	1<<unix.CAP_SETFCAP | 1<<unix.CAP_SETUID | 1<<unix.CAP_SETGID | 1<<unix.CAP_SETPCAP

type monitor struct {
	*machine
	failed chan error

	mu      sync.Mutex
	session *link.Session
	resumed chan struct{} // set while it is saved or being saved
}

// Main runs until the keeper goes away, or the machine ends.
func Main() error {
	if err := cmp.Or(capability.Keep(capabilities), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)); err != nil {
		return fmt.Errorf("give up capabilities: %w", err)
	}
	unix.Umask(0)
	fd, err := unix.FcntlInt(0, unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	m := &monitor{failed: make(chan error, 1)}
	go func() { m.fail(m.obey(fdpass.Polled(fd))) }()
	return <-m.failed
}

// fail ends the monitor, and so its sandbox.
func (m *monitor) fail(err error) {
	select {
	case m.failed <- err:
	default: // the first cause stands
	}
}

func (m *monitor) obey(control *os.File) error {
	for {
		var order link.Order
		fds, err := fdpass.Receive(control, &order)
		var files []*os.File
		for _, fd := range fds {
			files = append(files, fdpass.Polled(fd))
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case order.LetGo != 0: // the machine holds nothing of the host
			_ = fdpass.Send(control, wire.Control{LetGo: order.LetGo}) // if the keeper has gone, the next read says so
		case len(files) == 0: // there was no room for them
		case order.Operation == "":
			go m.connect(files[0])
		default:
			go m.answer(&order, files[0], files[1:])
		}
	}
}

func (m *monitor) answer(order *link.Order, keeper *os.File, files []*os.File) {
	defer keeper.Close()
	var reply link.Reply
	var err error
	switch order.Operation {
	case link.Begin:
		reply, err = m.begin(order, files)
	case link.Save:
		err = m.save(files)
	case link.Resume:
		err = m.resume()
	case link.Wake:
		reply, err = ask(m.current(), timed(link.Wake))
	default:
		reply, err = ask(m.current(), order)
	}
	if errors.Is(err, unix.ENOSPC) {
		err = api.Errorf(api.NoSpace, "the disk has no room for the machine's memory")
	}
	reply.Error = api.AsError(err)
	_ = json.NewEncoder(keeper).Encode(reply) // it may have given up
}

// current waits out a save.
func (m *monitor) current() *link.Session {
	for {
		m.mu.Lock()
		session, resumed := m.session, m.resumed
		m.mu.Unlock()
		if resumed == nil {
			return session
		}
		<-resumed
	}
}

func (m *monitor) connect(daemon *os.File) {
	stream, err := m.current().Open()
	if err == nil {
		_, err = stream.Write([]byte{link.ConnectionStream})
	}
	if err != nil {
		_ = daemon.Close()
		return
	}
	link.Join(stream, daemon)
}

func ask(session *link.Session, order *link.Order) (reply link.Reply, err error) {
	request, err := json.Marshal(order)
	if err != nil {
		return reply, err
	}
	stream, err := session.Open()
	if err != nil {
		return reply, err
	}
	defer stream.Close()
	_ = stream.SetDeadline(time.Now().Add(link.Patience))
	if _, err := stream.Write(append([]byte{link.OrderStream}, request...)); err != nil {
		return reply, err
	}
	if err := reply.Read(stream); err != nil { // as text, since the machine must not choose its code
		return link.Reply{}, fmt.Errorf("ask the machine to %s: %.500s", order.Operation, err.Error())
	}
	return reply, nil
}
