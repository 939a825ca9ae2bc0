package egress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"sync"

	"github.com/fumehood/fumehood/internal/driver"
)

// The file of names is a row of slots, so that it never needs rewriting. The
// first has the format, and slot N the name that the Nth stand-in is for.
const (
	namesHeader = "fumehood names 1"
	slotSize    = 256
	// maxNames is where the oldest stand-in is taken for a new name. A program
	// that still uses it is then judged for, and connected to, that new name.
	maxNames = 16383
)

// names hands out stand-in addresses. Programs remember them, so they are kept
// for the next daemon.
type names struct {
	path string

	mu     sync.Mutex
	slots  []string // nil until the file was read
	slotOf map[string]int
	reused int // the last slot that was
}

func (n *names) standIn(name string) (netip.Addr, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.load(); err != nil {
		return netip.Addr{}, err
	}
	slot, known := n.slotOf[name]
	if !known {
		if slot = len(n.slots); slot > maxNames {
			n.reused = n.reused%maxNames + 1
			slot = n.reused
		}
		if err := n.write(slot, name); err != nil {
			return netip.Addr{}, err
		}
		n.put(slot, name)
	}
	address := driver.StandIns.Addr().As4()
	binary.BigEndian.PutUint16(address[2:], uint16(slot))
	return netip.AddrFrom4(address), nil
}

func (n *names) name(standIn netip.Addr) (string, bool) {
	if !driver.StandIns.Contains(standIn) {
		return "", false
	}
	address := standIn.As4()
	slot := int(binary.BigEndian.Uint16(address[2:]))
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.load() != nil || slot >= len(n.slots) {
		return "", false
	}
	return n.slots[slot], n.slots[slot] != ""
}

func (n *names) put(slot int, name string) {
	if slot == len(n.slots) {
		n.slots = append(n.slots, "")
	}
	delete(n.slotOf, n.slots[slot])
	n.slots[slot], n.slotOf[name] = name, slot
}

func (n *names) load() error {
	if n.slots != nil {
		return nil
	}
	data, err := os.ReadFile(n.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	var stored []string
	for slot := range slices.Chunk(data, slotSize) {
		stored = append(stored, string(bytes.TrimRight(slot, "\x00")))
	}
	if len(stored) > 0 && stored[0] != namesHeader && stored[0] != "" {
		return fmt.Errorf("%s has a newer format than this release reads: upgrade Fumehood", n.path)
	}
	n.slots, n.slotOf = []string{""}, map[string]int{}
	for slot := 1; slot < len(stored); slot++ {
		n.put(slot, stored[slot])
	}
	return nil
}

func (n *names) write(slot int, name string) error {
	file, err := os.OpenFile(n.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	write := func(slot int, text string) error {
		_, err := file.WriteAt(append([]byte(text), make([]byte, slotSize-len(text))...), int64(slot)*slotSize)
		return err
	}
	if slot == 1 {
		err = write(0, namesHeader)
	}
	return errors.Join(err, write(slot, name), file.Close())
}
