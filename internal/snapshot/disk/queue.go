package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// A queue is a fanotify group. A user gets 128 of those, so watches share them.
type queue struct {
	fd int

	mu     sync.Mutex
	routes map[handle]route
	buffer [32 << 10]byte
}

type route struct {
	watch *watch
	node  *node
}

// queues are several, so that a sandbox which floods one makes few others scan.
var queues struct {
	sync.Mutex
	all  [4]*queue
	next int
}

func sharedQueue() (*queue, error) {
	queues.Lock()
	defer queues.Unlock()
	queues.next = (queues.next + 1) % len(queues.all)
	if queues.all[queues.next] == nil {
		q, err := newQueue()
		if err != nil {
			return nil, err
		}
		queues.all[queues.next] = q
		go q.follow()
	}
	return queues.all[queues.next], nil
}

func newQueue() (*queue, error) {
	const flags = unix.FAN_CLASS_NOTIF | unix.FAN_CLOEXEC | unix.FAN_NONBLOCK | unix.FAN_REPORT_DFID_NAME_TARGET
	fd, err := unix.FanotifyInit(flags|unix.FAN_UNLIMITED_MARKS, unix.O_RDONLY)
	if errors.Is(err, unix.EPERM) {
		fd, err = unix.FanotifyInit(flags, unix.O_RDONLY)
	}
	if err != nil {
		return nil, os.NewSyscallError("fanotify_init", err)
	}
	return &queue{fd: fd, routes: map[handle]route{}}, nil
}

// gather is how long events are left to the kernel, which merges like ones. Its queue
// holds 16,384. To wake for each would slow the sandbox that raises them.
const gather = 10 * time.Millisecond

// follow keeps the kernel's queue short, for as long as the process lives. It stays
// out of Go's poller, which every event would wake.
func (q *queue) follow() {
	for {
		_, _ = unix.Poll([]unix.PollFd{{Fd: int32(q.fd), Events: unix.POLLIN}}, -1) // a signal only makes it look early
		time.Sleep(gather)
		q.mu.Lock()
		q.drain()
		q.mu.Unlock()
	}
}

// route sends an inode's events to a node, and reports whether they went there already.
func (q *queue) route(h handle, w *watch, n *node) (known bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	old := q.routes[h]
	if old == (route{w, n}) {
		return true
	}
	if old.watch != nil && old.watch != w {
		old.watch.lost = true
		delete(old.watch.handles, h)
	}
	q.unroute(n.handle, w, n)
	n.handle, q.routes[h], w.handles[h] = h, route{w, n}, true
	return false
}

// unroute needs the lock.
func (q *queue) unroute(h handle, w *watch, n *node) {
	if q.routes[h] == (route{w, n}) {
		delete(q.routes, h)
		delete(w.handles, h)
	}
}

// drain hands out every event that was raised before it began. It needs the lock.
func (q *queue) drain() {
	// Another sandbox may raise events for ever, so this stops at what is there now.
	// The kernel counts only their fixed parts.
	waiting, err := unix.IoctlGetUint32(q.fd, unix.TIOCINQ)
	for left := int(waiting) / unix.FAN_EVENT_METADATA_LEN; left > 0 && err == nil; {
		var size int
		size, err = unix.Read(q.fd, q.buffer[:])
		for events := q.buffer[:max(size, 0)]; len(events) > 0; left-- {
			length := binary.NativeEndian.Uint32(events)
			q.deliver(events[:length])
			events = events[length:]
		}
	}
	if ignore(err, unix.EAGAIN) != nil {
		q.overflow()
	}
}

func (q *queue) overflow() {
	for _, r := range q.routes {
		r.watch.lost = true
	}
}

// deliver takes a struct fanotify_event_metadata and its fanotify_event_info_fid records.
func (q *queue) deliver(event []byte) {
	mask := binary.NativeEndian.Uint64(event[8:])
	onlyOpened := mask&^unix.FAN_ONDIR == unix.FAN_OPEN
	if mask&unix.FAN_Q_OVERFLOW != 0 {
		q.overflow()
	}
	if onlyOpened && mask&unix.FAN_ONDIR != 0 {
		return
	}
	for records := event[unix.FAN_EVENT_METADATA_LEN:]; len(records) > 0; {
		const diskAt, sizeAt, typeAt, bytesAt = 4, 12, 16, 20
		record := records[:binary.NativeEndian.Uint16(records[2:])]
		records = records[len(record):]
		end := bytesAt + binary.NativeEndian.Uint32(record[sizeAt:])
		key := append(append(make([]byte, 0, 64), record[diskAt:sizeAt]...), record[typeAt:end]...)
		r := q.routes[handle(key)]
		if r.watch == nil || (onlyOpened && r.watch.inPass) {
			continue
		}
		name, _, _ := bytes.Cut(record[end:], []byte{0})
		switch w := r.watch; {
		case record[0] != unix.FAN_EVENT_INFO_TYPE_DFID_NAME || string(name) == ".":
			w.touched[r.node] = true
		case mask&nameEvents == 0: // the file has a record of its own, or was made since
		case len(w.names) < maxNames:
			w.names[place{r.node, string(name)}] = true
		default:
			w.touched[r.node], w.crowded[r.node] = true, true
		}
	}
}
