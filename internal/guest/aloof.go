package guest

import (
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/fdpass"
)

// aloof is a socket of the host that never joins Go's poller. gVisor's epoll
// keeps pointers to files that have left it, and cannot be saved with one to
// such a socket. So each direction waits on an epoll that goes with the socket.
type aloof struct {
	mu      sync.RWMutex // read-held while fd is in use
	fd      int          // -1 once closed
	waiters map[uint32]*os.File
}

func newAloof(fd int) *aloof {
	_ = unix.SetNonblock(fd, true) // fails only for a bad descriptor, as its first use will
	return &aloof{fd: fd, waiters: map[uint32]*os.File{}}
}

func (a *aloof) Read(data []byte) (int, error) {
	size, err := a.transfer(unix.Read, data, unix.EPOLLIN)
	if size == 0 && err == nil && len(data) > 0 {
		err = io.EOF
	}
	return size, err
}

func (a *aloof) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		var size int
		size, err = a.transfer(unix.Write, data[written:], unix.EPOLLOUT)
		written += size
	}
	return written, err
}

func (a *aloof) transfer(call func(int, []byte) (int, error), data []byte, event uint32) (int, error) {
	for {
		a.mu.RLock()
		size, err := call(a.fd, data)
		a.mu.RUnlock()
		if errors.Is(err, unix.EAGAIN) {
			err = a.await(event)
		} else if !errors.Is(err, unix.EINTR) {
			return max(size, 0), err
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return 0, err
		}
	}
}

func (a *aloof) await(event uint32) error {
	waiter, err := a.waiter(event)
	if err != nil {
		return err
	}
	raw, err := waiter.SyscallConn()
	if err != nil {
		return err
	}
	return raw.Read(func(epoll uintptr) bool {
		var events [1]unix.EpollEvent
		ready, _ := unix.EpollWait(int(epoll), events[:], 0) // after a failure, the caller tries again
		return ready != 0
	})
}

func (a *aloof) waiter(event uint32) (*os.File, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if waiter := a.waiters[event]; waiter != nil {
		return waiter, nil
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if err := unix.EpollCtl(epoll, unix.EPOLL_CTL_ADD, a.fd, &unix.EpollEvent{Events: event}); err != nil {
		return nil, errors.Join(err, unix.Close(epoll))
	}
	a.waiters[event] = fdpass.Polled(epoll)
	return a.waiters[event], nil
}

func (a *aloof) Close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := unix.Close(a.fd) // first, or a closed epoll would still point to it
	a.fd = -1
	for _, waiter := range a.waiters {
		_ = waiter.Close()
	}
	return err
}
