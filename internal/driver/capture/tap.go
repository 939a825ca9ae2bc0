package capture

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver"
	"github.com/fumehood/fumehood/internal/fdpass"
)

// Tap implements [driver.Tap]. All of its sockets are in one epoll set, so it
// takes one goroutine, and one call to see that nothing waits.
type Tap struct {
	ready   *os.File
	readyFD int

	// mu is held from a read until what was read is handed over.
	mu      sync.Mutex
	traffic driver.Traffic // nil unless it is being served

	// replying keeps the sockets open. It is apart from mu because a query may be
	// answered while it is handed over.
	replying sync.RWMutex
	sockets  []int
}

const (
	// mostWaiting is more than any of the sockets can hold.
	mostWaiting = 2 * backlog
	// respite is the wait after the daemon ran out of descriptors or memory.
	respite = 50 * time.Millisecond
)

// buffers have room for any query that is worth an answer.
var buffers = sync.Pool{New: func() any { return new([8 << 10]byte) }}

// NewTap takes over copies of a sandbox's [Sockets].
func NewTap(sockets []int) (*Tap, error) {
	ready, err := watch(sockets)
	if err != nil {
		fdpass.Close(sockets)
		return nil, err
	}
	return &Tap{ready: fdpass.Polled(ready), readyFD: ready, sockets: sockets}, nil
}

func watch(sockets []int) (int, error) {
	ready, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return 0, os.NewSyscallError("epoll_create", err)
	}
	err = unix.SetNonblock(sockets[listenerSocket], true)
	for i, socket := range sockets {
		err = errors.Join(err, unix.EpollCtl(ready, unix.EPOLL_CTL_ADD, socket, &unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(i)}))
	}
	if err != nil {
		_ = unix.Close(ready)
		return 0, os.NewSyscallError("watch a sandbox's sockets", err)
	}
	return ready, nil
}

// Serve implements [driver.Tap].
func (t *Tap) Serve(traffic driver.Traffic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sockets == nil {
		return
	}
	t.traffic = traffic
	raw, _ := t.ready.SyscallConn() // fails only for a nil file
	go func() {
		var more, starved bool
		for raw.Read(func(uintptr) bool { more, starved = t.drain(); return more || starved }) == nil {
			if starved {
				time.Sleep(respite)
			}
		}
	}()
}

// Flush implements [driver.Tap].
func (t *Tap) Flush() { t.drain() }

// drain hands over all that was waiting when it began. However fast the sandbox
// sends, it ends, and says whether it left more.
func (t *Tap) drain() (more, starved bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.traffic == nil {
		return false, false
	}
	var events [queries6Socket + 1]unix.EpollEvent
	count, _ := unix.EpollWait(t.readyFD, events[:], 0) // with no wait, it cannot be interrupted
	if count <= 0 {
		return false, false
	}
	buffer := buffers.Get().(*[8 << 10]byte)
	defer buffers.Put(buffer)
	for _, event := range events[:count] {
		var err error
		for taken := 0; err == nil && taken < mostWaiting; taken++ {
			switch socket := t.sockets[event.Fd]; event.Fd {
			case refusalsSocket:
				err = t.takeRefusal(socket, buffer[:])
			case listenerSocket:
				err = t.takeConnection(socket)
			default:
				err = t.takeQuery(socket, buffer[:])
			}
		}
		more, starved = more || err == nil, starved || (err != nil && !errors.Is(err, unix.EAGAIN))
	}
	return more, starved
}

func (t *Tap) takeConnection(listener int) error {
	fd, peer, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
	if errors.Is(err, unix.ECONNABORTED) {
		return nil
	}
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), "connection")
	defer file.Close()
	// One that was made to the listener's own port was not on its way out.
	local, err := unix.Getsockname(fd)
	if to := fromSockaddr(local); err == nil && !IsInside(to.Addr()) {
		var conn net.Conn
		if conn, err = net.FileConn(file); err == nil {
			t.traffic.Connection(conn.(*net.TCPConn), fromSockaddr(peer), to)
			return nil
		}
	}
	_ = unix.SetsockoptLinger(fd, unix.SOL_SOCKET, unix.SO_LINGER, &unix.Linger{Onoff: 1}) // a reset, and not an empty reply
	return err
}

// Close implements [driver.Tap].
func (t *Tap) Close() {
	t.mu.Lock()
	t.replying.Lock()
	sockets := t.sockets
	t.traffic, t.sockets = nil, nil
	t.replying.Unlock()
	t.mu.Unlock()
	if sockets != nil {
		_ = t.ready.Close()
		Discard(sockets)
	}
}

// Discard closes copies of a sandbox's [Sockets], and does not wait for the kernel.
func Discard(sockets []int) {
	if len(sockets) > 0 {
		fdpass.Close(sockets[refusalsSocket+1:])
		go unix.Close(sockets[refusalsSocket])
	}
}
