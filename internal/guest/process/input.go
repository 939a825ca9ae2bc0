package process

import (
	"errors"
	"io"
	"os"
	"sync"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// input is a job's standard input. It counts what it was given, so that a
// client which lost its daemon can safely send a piece again.
type input struct {
	file       *os.File // nil if the job has no input
	isTerminal bool

	mu      sync.Mutex // held while a write waits for the job to read
	taken   int64
	closed  bool
	midLine bool
}

// preload writes data ahead of any that comes later, without waiting.
func (in *input) preload(data []byte, last bool) {
	if in.file == nil {
		return
	}
	in.mu.Lock()
	go func() {
		defer in.mu.Unlock()
		_ = in.feed(data, last) // a job need not read its input
	}()
}

func (in *input) write(offset int64, data io.Reader, last bool) error {
	if in.file == nil {
		return api.Errorf(api.Conflict, "the job's input is not open").WithHint("start it with -i")
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	if offset > in.taken {
		return api.Errorf(api.Invalid, "input at offset %d would leave a gap after %d", offset, in.taken)
	}
	if offset >= 0 {
		if _, err := io.CopyN(io.Discard, data, in.taken-offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	buffer := readBuffers.Get().(*[wire.MaxData]byte)
	defer readBuffers.Put(buffer)
	for {
		size, err := data.Read(buffer[:])
		switch {
		case errors.Is(err, io.EOF):
			if last && !in.closed {
				_ = in.feed(nil, true) // the job may have ended on what it has just read
			}
			return nil
		case err != nil:
			return err
		case in.closed || in.feed(buffer[:size], false) != nil:
			return api.Errorf(api.Conflict, "the job's input is closed")
		}
		in.taken += int64(size)
	}
}

func (in *input) feed(data []byte, last bool) error {
	if len(data) > 0 {
		if _, err := in.file.Write(data); err != nil {
			return err
		}
		in.midLine = data[len(data)-1] != '\n'
	}
	if in.closed = last; !last {
		return nil
	}
	if !in.isTerminal {
		return in.file.Close()
	}
	// A terminal's input ends with Ctrl-D, at the start of a line.
	end := "\x04"
	if in.midLine {
		end += end
	}
	_, err := in.file.WriteString(end)
	return err
}

// abandon releases any write that is waiting. A terminal stays open for its output.
func (in *input) abandon() {
	if in.file != nil && !in.isTerminal {
		_ = in.file.Close()
	}
}
