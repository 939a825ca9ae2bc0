package process

import (
	"errors"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/wire"
)

// stdio is both ends of a job's standard streams.
type stdio struct {
	child     [3]uintptr
	childEnds []int
	input     input
	sources   []*source
	terminal  *os.File // the master side, if there is one
	// slave is held until the job ends. Otherwise a program that closes its
	// streams before it exits would end the terminal, and be hung up on.
	slave *os.File
}

func openStdio(request *wire.Start, user account.User) (*stdio, error) {
	s := new(stdio)
	var err error
	if request.Terminal != nil {
		err = s.openTerminal(*request.Terminal)
	} else {
		err = s.openPipes(request.OpenStdin || len(request.Stdin) > 0)
	}
	if err != nil {
		s.handOff()
		s.close()
		return nil, err
	}
	// Programs reopen these as /dev/stdout and the like, which only their owner may.
	for _, fd := range s.childEnds {
		_ = unix.Fchown(fd, user.UID, -1) // the exec reports a user that the sandbox cannot have
	}
	if s.slave != nil {
		_ = s.slave.Chown(user.UID, -1)
	}
	return s, nil
}

func (s *stdio) openPipes(withInput bool) error {
	for fd, kind := range []wire.Kind{0, wire.KindData, wire.KindStderr} {
		if fd == 0 && !withInput {
			null, err := devNull()
			if s.child[0] = uintptr(null); err != nil {
				return os.NewSyscallError("open /dev/null", err)
			}
			continue
		}
		var ends [2]int
		if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
			return os.NewSyscallError("pipe", err)
		}
		theirs := ends[1]
		if fd == 0 {
			theirs, s.input.file = ends[0], fdpass.Polled(ends[1])
		} else {
			s.sources = append(s.sources, &source{fd: ends[0], kind: kind})
		}
		s.child[fd], s.childEnds = uintptr(theirs), append(s.childEnds, theirs)
	}
	return nil
}

var devNull = sync.OnceValues(func() (int, error) { return unix.Open("/dev/null", unix.O_RDONLY|unix.O_CLOEXEC, 0) })

// handOff closes the child's ends and readies ours. It comes after the fork,
// when the child no longer waits for it.
func (s *stdio) handOff() {
	fdpass.Close(s.childEnds)
	for _, source := range s.sources {
		if source.file == nil {
			source.file = fdpass.Polled(source.fd)
		}
	}
}

// release lets go of all but what the job's leftover processes may write to.
func (s *stdio) release() {
	s.input.abandon()
	_ = s.slave.Close() // nil without a terminal
}

func (s *stdio) close() {
	s.release()
	for _, source := range s.sources {
		_ = source.file.Close()
	}
}

// source is a pipe or terminal that a job writes to.
type source struct {
	fd   int // until it is file
	file *os.File
	kind wire.Kind
	mu   sync.Mutex // held from a read until its bytes are kept, so that they stay in order
}

var readBuffers = sync.Pool{New: func() any { return new([wire.MaxData]byte) }}

// pump keeps what is written until the last writer has gone.
func (s *source) pump(into *output) {
	defer s.file.Close()
	raw, err := s.file.SyscallConn()
	for size := 1; err == nil && size > 0; {
		into.waitForRoom(roomWhileRunning)
		err = raw.Read(func(fd uintptr) bool {
			size = s.read(fd, into)
			return size >= 0
		})
	}
}

// drain keeps what has been written so far. It stops after as much as a pipe
// can hold, since a process that was left behind may write forever.
func (s *source) drain(into *output) {
	const largestPipe = 1 << 20
	raw, err := s.file.SyscallConn()
	for size, total := 1, 0; err == nil && size > 0 && total < largestPipe; total += size {
		into.waitForRoom(roomAtExit)
		err = raw.Control(func(fd uintptr) { size = s.read(fd, into) })
	}
}

// read returns how many bytes it kept: 0 at the end, and -1 if none are ready.
func (s *source) read(fd uintptr, into *output) int {
	buffer := readBuffers.Get().(*[wire.MaxData]byte)
	defer readBuffers.Put(buffer)
	s.mu.Lock()
	defer s.mu.Unlock()
	size, err := unix.Read(int(fd), buffer[:])
	if errors.Is(err, unix.EAGAIN) {
		return -1
	}
	if err != nil {
		return 0 // a terminal ends with EIO
	}
	into.append(s.kind, buffer[:size])
	return size
}
