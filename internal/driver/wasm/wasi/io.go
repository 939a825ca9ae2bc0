package wasi

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

const maxVectors = 1024

// transfer moves the buffers of a read or a write a piece at a time, until one
// is short. It stores the count at result.
func (p *Process) transfer(a args, result uint32, move func(piece []byte, done int64) (int, error)) (err error) {
	if a.u32(2) > maxVectors {
		return unix.EINVAL
	}
	done := 0
vectors:
	for vector := range slices.Chunk(p.at(a.u32(1), 8*a.u32(2)), 8) {
		for piece := range slices.Chunk(p.at(le.Uint32(vector), le.Uint32(vector[4:])), Piece) {
			if done > 0 {
				p.Host.Check()
			}
			var size int
			size, err = move(piece, int64(done))
			if done += max(size, 0); size < len(piece) || done > math.MaxInt32-Piece {
				break vectors
			}
		}
	}
	if p.put32(result, done); done > 0 {
		return nil // the next call meets the error
	}
	return err
}

func (p *Process) read(f *file, a args) error {
	return p.transfer(a, a.u32(3), func(piece []byte, done int64) (int, error) {
		if f.kind == kindDevice {
			return 0, nil
		}
		if f.role != roleStdin {
			return unix.Read(f.fd, piece)
		}
		patience := forever
		if done > 0 || f.flags&flagNonblock != 0 {
			patience = 0
		}
		if p.Stdin == nil {
			return 0, nil
		}
		if !p.awaitInput(patience) {
			return 0, unix.EAGAIN
		}
		size, err := p.Stdin.Read(piece)
		if errors.Is(err, io.EOF) {
			err = nil
		}
		return size, err
	})
}

func (p *Process) readAt(f *file, a args) error {
	if f.fd < 0 {
		return unix.ESPIPE
	}
	return p.transfer(a, a.u32(4), func(piece []byte, done int64) (int, error) { return unix.Pread(f.fd, piece, int64(a[3])+done) })
}

func (p *Process) write(f *file, a args) error {
	return p.transfer(a, a.u32(3), func(piece []byte, _ int64) (int, error) {
		if f.kind == kindDevice {
			return len(piece), nil
		}
		if f.role == roleStdout || f.role == roleStderr {
			p.Host.Print(f.role == roleStderr, piece)
			return len(piece), nil
		}
		if err := p.charge(f, int64(len(piece))); err != nil {
			return 0, err
		}
		return unix.Write(f.fd, piece)
	})
}

func (p *Process) writeAt(f *file, a args) error {
	if f.fd < 0 {
		return unix.ESPIPE
	}
	return p.transfer(a, a.u32(4), func(piece []byte, done int64) (int, error) {
		if err := p.charge(f, int64(len(piece))); err != nil {
			return 0, err
		}
		return unix.Pwrite(f.fd, piece, int64(a[3])+done)
	})
}

// charge decides about bytes that a file is to take, and counts them.
func (p *Process) charge(f *file, size int64) error {
	if !f.writable || f.fd < 0 {
		return unix.EBADF
	}
	err := p.mayGrow(f.fd, size)
	if err == nil {
		p.View.Written.Add(size)
	}
	return err
}

func (p *Process) allocate(f *file, a args) error {
	if int64(a[2]) <= 0 {
		return unix.EINVAL
	}
	if err := p.charge(f, int64(a[2])); err != nil {
		return err
	}
	return unix.Fallocate(f.fd, 0, int64(a[1]), int64(a[2]))
}

func (p *Process) truncate(f *file, a args) error { return unix.Ftruncate(f.fd, int64(a[1])) }

func (p *Process) sync(f *file, _ args) (err error) {
	if f.fd < 0 {
		return unix.EINVAL
	}
	p.Host.Wait(func() { err = unix.Fsync(f.fd) })
	return err
}

// list fills a buffer with a folder's entries. One that is not full says that there are no more.
func (p *Process) list(f *file, a args) (err error) {
	if f.kind != kindFolder {
		return unix.ENOTDIR
	}
	out, used := p.at(a.u32(1), a.u32(2)), 0
	add := func(next, inode uint64, kind byte, name string) (more bool) {
		var head [24]byte
		le.PutUint64(head[:], next)
		le.PutUint64(head[8:], inode)
		le.PutUint32(head[16:], uint32(len(name)))
		head[20] = kind
		used += copy(out[used:], head[:])
		used += copy(out[used:], name)
		return used < len(out)
	}
	if f.fd >= 0 {
		err = p.listHost(f, int64(a[3]), add)
	} else {
		for i, name := range p.View.beneath(f.path) {
			if uint64(i) >= a[3] && !add(uint64(i+1), uint64(i+1), kindFolder, name) {
				break
			}
		}
	}
	p.put32(a.u32(4), used)
	return err
}

// listHost takes the kernel's offsets for WASI's cookies, and so keeps nothing between calls.
func (p *Process) listHost(f *file, offset int64, add func(next, inode uint64, kind byte, name string) bool) error {
	_, seekErr := unix.Seek(f.fd, offset, io.SeekStart)
	buffer := make([]byte, 8<<10)
	for {
		p.Host.Check()
		size, err := unix.Getdents(f.fd, buffer)
		if size <= 0 || seekErr != nil {
			return cmp.Or(seekErr, err)
		}
		for rest := buffer[:size]; len(rest) > 0; rest = rest[le.Uint16(rest[16:]):] {
			name := unix.ByteSliceToString(rest[19:])
			const typeShift = 12 // from an entry's type to a mode's
			if !p.View.hides(f.path+"/"+name) && !add(le.Uint64(rest[8:]), le.Uint64(rest), kindOf(uint32(rest[18])<<typeShift), name) {
				return nil
			}
		}
	}
}
