package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

const (
	maxDefaultReserve = 2 * api.GiB
	// fastestWrite, in bytes a second, says how soon the reserve could be reached.
	fastestWrite = 4 << 30
	// allowance is what a sandbox may write while the disk is low, so that one
	// which is resumed can tidy up.
	allowance = 4 * api.MiB
)

// diskWatch is what the watchdog knows of one session.
type diskWatch struct {
	// What it had written, and what its files took, when the disk became low.
	written, held *api.Size
	// streams are ended at a freeze, since they would otherwise hang on a frozen sandbox.
	streams map[*context.CancelCauseFunc]bool
}

// guardDisk freezes the sandboxes that go on writing when the disk that holds
// the state directory is nearly full.
func (m *Manager) guardDisk() {
	var lowest api.Size // since the disk became low; zero while it is not
	for wait := time.Duration(0); ; {
		select {
		case <-m.ctx.Done():
			return
		case <-time.After(wait):
		}
		free, reserve := m.diskSpace()
		wait = min(max(time.Duration(float64(free-reserve)/fastestWrite*float64(time.Second)), 5*time.Millisecond), 500*time.Millisecond)
		switch {
		case free >= reserve && lowest != 0:
			lowest = 0
			for _, s := range m.sessions() {
				s.forgetWrites()
			}
		case free < reserve && (lowest == 0 || free < lowest-api.MiB):
			lowest = max(free, 1)
			m.freezeWriters(free, reserve)
		case free < reserve && free > lowest:
			lowest = free
		}
	}
}

func (m *Manager) diskSpace() (free, reserve api.Size) {
	var fs unix.Statfs_t
	if err := unix.Statfs(string(m.config.Home), &fs); err != nil {
		return 0, 0
	}
	block := api.Size(fs.Bsize)
	free = api.Size(fs.Bavail) * block
	if fs.Files > 0 {
		// A disk also fills with empty files; count each that is left as its share.
		free = min(free, api.Size(float64(fs.Ffree)/float64(fs.Files)*float64(fs.Blocks))*block)
	}
	return free, cmp.Or(m.config.DiskReserve, min(maxDefaultReserve, api.Size(fs.Blocks)*block/5))
}

func (m *Manager) sessions() (sessions []*session) {
	for _, b := range m.all() {
		if s, err := b.running(); err == nil {
			sessions = append(sessions, s)
		}
	}
	return sessions
}

func (m *Manager) freezeWriters(free, reserve api.Size) {
	sessions, found := m.sessions(), false
	for _, s := range sessions {
		if usage, err := s.machine.Usage(s.ctx); err == nil && s.grew(&s.disk.written, usage.Written) {
			found = true
			s.freezeForDisk(free, reserve)
		}
	}
	// The kernel's count is quick, but misses space that is reserved and not written.
	for _, s := range sessions {
		if !found && s.grew(&s.disk.held, diskUsage(s.box.dir)) {
			s.freezeForDisk(free, reserve)
		}
	}
}

// grew reports whether a figure has passed its allowance since it was first seen.
func (s *session) grew(baseline **api.Size, now api.Size) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *baseline == nil {
		*baseline = &now
	}
	return now-**baseline > allowance
}

func (s *session) forgetWrites() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disk.written, s.disk.held = nil, nil
}

func (s *session) thawed() {
	s.forgetWrites()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.thawedAt = time.Now()
}

// diskLow is why a stream was ended.
type diskLow struct{ free, reserve api.Size }

func (d diskLow) Error() string {
	return fmt.Sprintf("it went on writing with only %s free on the host's disk", d.free)
}

func (s *session) freezeForDisk(free, reserve api.Size) {
	b, cause := s.box, diskLow{free, reserve}
	if err := b.change(func() error { return b.freeze(s.ctx, true, cause.Error()) }); err != nil {
		slog.Error("freeze a sandbox that is filling the disk", "sandbox", b.ID, "error", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for cancel := range s.disk.streams {
		(*cancel)(cause)
	}
}

// stream returns the context of a call that may last. It ends with the session, and
// when the watchdog freezes the sandbox.
func (s *session) stream() (context.Context, context.CancelCauseFunc) {
	ctx, cancel := context.WithCancelCause(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disk.streams == nil {
		s.disk.streams = map[*context.CancelCauseFunc]bool{}
	}
	s.disk.streams[&cancel] = true
	return ctx, func(cause error) {
		cancel(cause)
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.disk.streams, &cancel)
	}
}

// interrupted ends the stream of a job that has not exited.
func (s *session) interrupted(err error, job int, emit Emit) error {
	low, frozen := errors.AsType[diskLow](err)
	if !frozen {
		return s.explain(err)
	}
	denial := low.denial(s.box)
	if denial.Unattributed = len(s.unfinished()) > 1; s.box.Run == nil {
		denial.Hint += fmt.Sprintf(", with job %d", job)
	}
	return emit(api.Event{Exit: &api.Outcome{ExitCode: api.ExitFailed, Denials: []api.Denial{denial}}})
}

func (d diskLow) denial(b *Box) api.Denial {
	hint := "the sandbox was frozen because " + d.Error() + "; free some space, or bound the sandbox with --disk"
	if b.Run == nil {
		hint += "; 'fumehood resume " + b.label() + "' lets it go on"
	}
	return api.Denial{Kind: api.DeniedDisk, Target: "the host's disk", Rule: "disk-reserve=" + d.reserve.String(), Hint: hint}
}
