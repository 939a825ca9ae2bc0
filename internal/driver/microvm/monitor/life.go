package monitor

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/fumehood/fumehood/internal/driver/microvm/link"
)

// state is the files of a saved machine.
type state struct{ devices, memory, files *os.File }

func stateOf(files []*os.File) (s state, rest []*os.File, err error) {
	if len(files) < len(link.StateFiles) {
		return s, nil, errors.New("the monitor has no descriptors left")
	}
	return state{files[0], files[1], files[2]}, files[3:], nil
}

func (s state) close() { _, _, _ = s.devices.Close(), s.memory.Close(), s.files.Close() }

// begin gets a machine. With no sandbox in the order, that has its own already.
func (m *monitor) begin(order *link.Order, files []*os.File) (reply link.Reply, err error) {
	saved, network, err := stateOf(files)
	if err != nil {
		return reply, err
	}
	err = m.start(order.Start, saved, network)
	// Other sandboxes start from a saved boot, so nothing of this one's may reach it.
	if saved.close(); err != nil {
		return reply, m.explain(err)
	}
	if order.Sandbox == nil {
		reply, err = ask(m.session, waking(true))
	} else {
		begin := waking(false)
		begin.Operation, begin.Sandbox = link.Begin, order.Sandbox
		reply, err = ask(m.session, begin)
	}
	return reply, m.explain(err)
}

func (m *monitor) start(start *link.Start, saved state, network []*os.File) (err error) {
	if m.machine, err = launch(start, network, m.fail); err != nil {
		return err
	}
	if !start.Cold {
		if err := m.load(saved); err != nil {
			return fmt.Errorf("restore the machine: %w", err)
		}
	}
	go func() { m.fail(m.explain(m.share.Serve())) }()
	if start.Cold {
		m.session = m.calls.Open(true)
		if _, err := ask(m.session, &link.Order{Operation: link.Ping}); err != nil {
			return err
		}
		if err := cmp.Or(m.session.End(), m.store(saved)); err != nil {
			return fmt.Errorf("save the machine's boot: %w", err)
		}
	}
	m.session = m.calls.Open(true)
	return m.qemu.Resume()
}

func (m *monitor) load(saved state) error {
	if err := cmp.Or(loadMemory(m.qemu.Memory, saved.memory), m.share.Restore(bufio.NewReader(saved.files))); err != nil {
		return err
	}
	return m.qemu.Load(saved.devices)
}

func (m *monitor) store(to state) error {
	if err := m.qemu.Save(to.devices); err != nil {
		return err
	}
	if err := m.share.Save(to.files); err != nil {
		return err
	}
	return saveMemory(to.memory, m.qemu.Memory)
}

// save leaves the machine paused, unless it fails.
func (m *monitor) save(files []*os.File) error {
	to, _, err := stateOf(files)
	if err != nil {
		return err
	}
	defer to.close()
	session := m.current()
	if _, err := ask(session, &link.Order{Operation: link.Settle}); err != nil {
		_, wakeErr := ask(session, waking(false))
		return errors.Join(err, wakeErr)
	}
	m.mu.Lock()
	m.resumed = make(chan struct{})
	m.mu.Unlock()
	if err := cmp.Or(session.End(), m.store(to)); err != nil {
		return errors.Join(err, m.resume())
	}
	return nil
}

func (m *monitor) resume() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.resumed == nil {
		return nil
	}
	err := m.qemu.Resume()
	if m.session = m.calls.Open(true); err == nil {
		_, err = ask(m.session, waking(false))
	}
	close(m.resumed)
	m.resumed = nil
	return err
}

func waking(moved bool) *link.Order {
	entropy := make([]byte, 64)
	_, _ = rand.Read(entropy) // it never fails
	return &link.Order{Operation: link.Wake, Waking: &link.Waking{Now: time.Now(), Entropy: entropy, Moved: moved}}
}
