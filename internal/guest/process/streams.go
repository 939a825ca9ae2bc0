package process

import (
	"io"
	"os"
	"sync/atomic"

	"github.com/fumehood/fumehood/internal/wire"
)

// Streams are the input and output of a job that is no process, kept and served
// as those of any other.
type Streams struct {
	// Stdin is the job's end of its input, or nil if it has none.
	Stdin *os.File

	output *output
	input  input
}

// NewStreams takes what it keeps of output, past the least, from a sandbox's budget.
func NewStreams(request *wire.Start, budget *atomic.Int64) (s *Streams, err error) {
	s = &Streams{output: newOutput(!request.Background, budget)}
	if request.OpenStdin || len(request.Stdin) > 0 {
		if s.Stdin, s.input.file, err = os.Pipe(); err != nil {
			return nil, err
		}
		s.input.preload(request.Stdin, !request.OpenStdin)
	}
	return s, nil
}

// Write adds a frame's worth of output. If the job must first wait for its
// reader, it does so within wait.
func (s *Streams) Write(kind wire.Kind, data []byte, wait func(func())) {
	o := s.output
	o.mu.Lock()
	full := o.lossless && o.ring.shareFrom(o.sent) >= roomWhileRunning
	o.mu.Unlock()
	if full {
		wait(func() { o.waitForRoom(roomWhileRunning) })
	}
	o.append(kind, data)
}

// Interrupt ends the waits of a job that is being killed.
func (s *Streams) Interrupt() {
	s.output.update(func() { s.output.lossless = false })
	s.closeInput()
}

// Finish says how the job ended.
func (s *Streams) Finish(exit *wire.Exit) {
	s.output.finish(exit)
	s.closeInput()
}

func (s *Streams) closeInput() {
	if s.Stdin != nil {
		_ = s.Stdin.Close()
		s.input.abandon()
	}
}

// Attach is as [Table.Attach].
func (s *Streams) Attach(stream *wire.Stream, request *wire.Attach) error {
	return (&job{output: s.output}).stream(stream, request)
}

// Input is as [Table.Input].
func (s *Streams) Input(request *wire.Input, data io.Reader) error {
	return s.input.write(request.Offset, data, request.Close)
}

// Counts says how much the job wrote.
func (s *Streams) Counts() wire.Output { return s.output.counts() }

// Retained returns the bytes kept, and whether nobody is still owed them.
func (s *Streams) Retained() (size int, done bool) { return s.output.retained() }

// Discard frees the output.
func (s *Streams) Discard() { s.output.discard() }
