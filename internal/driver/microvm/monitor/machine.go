package monitor

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/capability"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/qemu"
	"github.com/fumehood/fumehood/internal/driver/microvm/share"
	"github.com/fumehood/fumehood/internal/thread"
)

// machine is a running QEMU, and the host's ends of its devices.
type machine struct {
	qemu    *qemu.Process
	share   *share.Server
	calls   *link.Port
	console console
	ended   chan struct{}
}

// lastReply is a moment for an order that is under way to say why it failed.
const lastReply = 100 * time.Millisecond

// launch starts QEMU. network has a socket for frames, or nothing.
func launch(start *link.Start, network []*os.File, failed func(error)) (*machine, error) {
	shared, err := unix.Open(link.Shared, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open the shared folder", err)
	}
	m := &machine{ended: make(chan struct{})}
	err = thread.Throwaway(func() (err error) {
		if err := capability.Bequeath(0); err != nil { // its user may be root
			return err
		}
		user := &syscall.Credential{Uid: start.User[0], Gid: start.User[1]}
		m.qemu, err = qemu.Start(start.Machine, qemu.Options{Ports: link.Ports, Console: &m.console, User: user, Waiting: !start.Cold})
		return err
	})
	if err != nil {
		return nil, err
	}
	m.calls = link.NewPort(m.qemu.Ports[link.CallsPort-1])
	m.share = share.NewServer(m.qemu.Ports[link.FilesPort-1], shared, func(name string) bool { return strings.HasPrefix(name, link.LivePrefix) })
	go func() {
		m.qemu.Wait()
		close(m.ended)
		time.Sleep(lastReply)
		failed(m.explain(io.EOF))
	}()
	if len(network) > 0 {
		go sendFrames(network[0], m.qemu.Network)
		go receiveFrames(m.qemu.Network, network[0])
	}
	return m, nil
}

// explain replaces a failure with the machine's last words, if it has just ended.
func (m *machine) explain(err error) error {
	if err == nil || m == nil {
		return err
	}
	select {
	case <-m.ended:
		return fmt.Errorf("the machine has ended: %s", m.console.String())
	case <-time.After(time.Second):
		return err
	}
}

// maxFrame is the most that a virtual card passes.
const maxFrame = 68 << 10

// A frame that the other side does not take is lost, as on any network.
func sendFrames(gateway io.Writer, card io.Reader) {
	card = bufio.NewReaderSize(card, maxFrame)
	for buffer := make([]byte, maxFrame); ; {
		if _, err := io.ReadFull(card, buffer[:4]); err != nil {
			return
		}
		frame := buffer[:min(binary.BigEndian.Uint32(buffer), maxFrame)]
		if _, err := io.ReadFull(card, frame); err != nil {
			return
		}
		_, _ = gateway.Write(frame)
	}
}

func receiveFrames(card io.Writer, gateway io.Reader) {
	for buffer := make([]byte, 4+maxFrame); ; {
		size, err := gateway.Read(buffer[4:])
		if err == nil {
			binary.BigEndian.PutUint32(buffer, uint32(size))
			_, err = card.Write(buffer[:4+size])
		}
		if err != nil {
			return
		}
	}
}

// console keeps the end of what a machine prints.
type console struct {
	mu   sync.Mutex
	text []byte
}

func (c *console) Write(data []byte) (int, error) {
	const kept = 800
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, data...)
	c.text = c.text[max(0, len(c.text)-kept):]
	return len(data), nil
}

func (c *console) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Join(strings.FieldsFunc(string(c.text), func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) }), " ")
}
