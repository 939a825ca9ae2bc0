package monitor

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/fumehood/fumehood/api"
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
	if saved.close(); err == nil {
		// A machine's first answer is slow, and the time that it is told next must be fresh.
		_, err = ask(m.session, timed(link.Ping))
	}
	if err != nil && m.machine != nil && !order.Start.Cold {
		return reply, api.Errorf(api.Damaged, "cannot restore the saved machine: %v", m.explain(err))
	}
	if err != nil {
		return reply, m.explain(err)
	}
	next := timed(link.Begin)
	if next.Sandbox = order.Sandbox; next.Sandbox == nil {
		next.Operation, next.Waking.Moved = link.Wake, true
	}
	reply, err = ask(m.session, next)
	return reply, m.explain(err)
}

func (m *monitor) start(start *link.Start, saved state, network []*os.File) (err error) {
	if m.machine, err = launch(start, network, m.fail); err != nil {
		return err
	}
	if !start.Cold {
		if err := m.load(saved); err != nil {
			return err
		}
	}
	go func() {
		if err := m.share.Serve(); !errors.Is(err, io.EOF) { // or QEMU is ending, and will say why
			m.fail(m.explain(err))
		}
	}()
	if start.Cold {
		m.session = m.calls.Open(true)
		if _, err := ask(m.session, &link.Order{Operation: link.Settle}); err != nil {
			return err
		}
		if err = m.session.End(); err == nil {
			err = m.store(saved)
		}
		if err != nil {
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

// save is for a machine that has settled. Whatever comes of it, a resume must follow.
func (m *monitor) save(files []*os.File) error {
	to, _, err := stateOf(files)
	if err != nil {
		return err
	}
	defer to.close()
	session := m.current()
	m.mu.Lock()
	m.resumed = make(chan struct{})
	m.mu.Unlock()
	stalled := time.AfterFunc(time.Minute, func() { m.fail(errors.New("the machine would not let itself be saved")) })
	err = session.End()
	if stalled.Stop(); err != nil {
		return err
	}
	return m.store(to)
}

func (m *monitor) resume() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.resumed == nil {
		return nil
	}
	close(m.resumed)
	m.session, m.resumed = m.calls.Open(true), nil
	return m.qemu.Resume()
}

// timed returns an order that also sets the clock and reseeds the machine.
func timed(operation link.Operation) *link.Order {
	entropy := make([]byte, 64)
	_, _ = rand.Read(entropy) // it never fails
	return &link.Order{Operation: operation, Waking: &link.Waking{Now: time.Now(), Entropy: entropy}}
}
