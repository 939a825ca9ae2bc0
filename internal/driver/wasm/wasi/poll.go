package wasi

import (
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	maxSubscriptions = 1024
	subscriptionSize = 48
	eventSize        = 32
	forever          = time.Duration(math.MaxInt64 / 2)
)

// What a subscription waits for.
const (
	awaitClock = iota
	awaitRead
	awaitWrite
)

type subscription struct {
	tag   uint64
	kind  byte
	due   time.Duration // from the start of the call
	input bool          // it is also due when there is input
	err   error
}

func (p *Process) subscribe(raw []byte) subscription {
	s, subject := subscription{tag: le.Uint64(raw), kind: raw[8]}, le.Uint32(raw[16:])
	switch s.kind {
	case awaitClock:
		var now time.Duration
		if now, s.err = p.now(subject); s.err != nil {
			break
		}
		s.due = time.Duration(min(le.Uint64(raw[24:]), uint64(forever)))
		if absolute := raw[40]&1 != 0; absolute {
			s.due -= now
		}
	case awaitRead, awaitWrite:
		var f *file
		if f, s.err = p.file(subject); s.err == nil && s.kind == awaitRead && f.role == roleStdin && p.Stdin != nil {
			s.due, s.input = forever, true
		}
	default:
		s.err = unix.EINVAL
	}
	return s
}

func (p *Process) poll(a args) error {
	count := a.u32(2)
	if count == 0 || count > maxSubscriptions {
		return unix.EINVAL
	}
	var subscriptions []subscription
	soonest, wantsInput, hasInput := forever, false, false
	for raw := range slices.Chunk(p.at(a.u32(0), count*subscriptionSize), subscriptionSize) {
		s := p.subscribe(raw)
		subscriptions, soonest, wantsInput = append(subscriptions, s), min(soonest, s.due), wantsInput || s.input
	}
	began := time.Now()
	if wantsInput {
		hasInput = p.awaitInput(soonest)
	} else if soonest > 0 {
		p.Host.Wait(func() {
			select {
			case <-time.After(soonest):
			case <-p.Host.Killed():
			}
		})
	}

	events, passed := 0, time.Since(began)
	for _, s := range subscriptions {
		if s.due <= passed || (s.input && hasInput) {
			event := p.at(a.u32(1)+uint32(events)*eventSize, eventSize)
			clear(event)
			le.PutUint64(event, s.tag)
			le.PutUint16(event[8:], uint16(number(s.err)))
			event[10] = s.kind
			events++
		}
	}
	p.put32(a.u32(3), events)
	return nil
}

// awaitInput reports whether a read of standard input would not wait.
func (p *Process) awaitInput(patience time.Duration) (ready bool) {
	raw, err := p.Stdin.SyscallConn()
	if err != nil {
		return true
	}
	look := func(fd uintptr) {
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		ready = n > 0
	}
	// These fail once the pipe is closed, and the module is then about to end.
	if _ = raw.Control(look); ready || patience <= 0 {
		return ready
	}
	p.Host.Wait(func() {
		_ = p.Stdin.SetReadDeadline(time.Now().Add(patience))
		_ = raw.Read(func(fd uintptr) bool { look(fd); return ready })
		_ = p.Stdin.SetReadDeadline(time.Time{})
	})
	return ready
}
