// Package share gives a virtual machine a folder of the host, as FUSE over a
// stream. Unlike virtio-fs and 9p, that lets the machine be saved: all that the
// host knows of its open files is here, by name, and can be restored on a copy
// of the folder.
//
// The machine's kernel checks permissions. It is hostile, so the [Server] follows
// no link and opens only regular files, and runs in a sandbox itself.
package share

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/fumehood/fumehood/internal/capability"
	"github.com/fumehood/fumehood/internal/thread"
)

const (
	maxTransfer = 256 << 10
	maxMessage  = maxTransfer + 4096
	// workers keep one slow call, such as an fsync, from holding up the others.
	workers = 4
	nobody  = 65534
)

// Server serves one folder to one kernel.
type Server struct {
	tree     *tree
	protocol *fuse.ProtocolServer

	answering sync.RWMutex // read-held from a request to its reply
	greeting  []byte       // the kernel's INIT, which a restored server replays

	reading sync.Mutex
	writing sync.Mutex
	stream  io.ReadWriter
}

// NewServer serves the folder that root is open on. live says of each name in it
// whether the host may change what lies beneath; all else is cached for good.
// The process must have no umask.
func NewServer(stream io.ReadWriter, root int, live func(name string) bool) *Server {
	s := &Server{stream: stream}
	s.tree = newTree(root, live, s.invalidate)
	s.protocol = fuse.NewProtocolServer(s.tree, &fuse.MountOptions{
		MaxWrite: maxTransfer, MaxBackground: 16, DisableReadDirPlus: true, EnableSymlinkCaching: true,
		// Without it, the kernel asks for a file's capabilities before every write.
		ExtraCapabilities: fuse.CAP_HANDLE_KILLPRIV_V2,
		Logger:            log.New(io.Discard, "", 0),
	})
	return s
}

// Serve answers requests until the stream fails or is not FUSE.
func (s *Server) Serve() error {
	requests := bufio.NewReader(s.stream)
	ended := make(chan error, workers)
	for range workers {
		go func() { ended <- thread.Throwaway(func() error { return s.work(requests) }) }()
	}
	return <-ended
}

func (s *Server) work(requests io.Reader) error {
	buffer, reply := make([]byte, maxMessage), make([]byte, maxMessage)
	var acting *fuse.Owner
	for {
		s.reading.Lock()
		request, err := readMessage(requests, buffer)
		s.reading.Unlock()
		if err != nil {
			return err
		}
		var header fuse.InHeader
		if _, err := binary.Decode(request, binary.LittleEndian, &header); err != nil {
			return fmt.Errorf("a request with no header: %w", err)
		}
		if acting == nil || *acting != header.Owner {
			if err := actAs(header.Owner); err != nil {
				return err
			}
			acting = new(header.Owner)
		}
		if err := s.answer(&header, request, reply); err != nil {
			return err
		}
	}
}

// actAs gives new files their owner, and keeps the right to override modes.
func actAs(caller fuse.Owner) error {
	if thread.ActAs(int(caller.Uid), []int{int(caller.Gid)}, capability.All) == nil {
		return nil
	}
	return thread.ActAs(nobody, []int{nobody}, capability.All) // the sandbox has no such id
}

func (s *Server) answer(header *fuse.InHeader, request, reply []byte) error {
	s.answering.RLock()
	defer s.answering.RUnlock()
	s.writing.Lock()
	if header.Opcode == opInit && s.greeting == nil {
		s.greeting = append(s.greeting, request...)
	}
	s.writing.Unlock()
	size, status := s.protocol.HandleRequest([][]byte{request}, [][]byte{reply})
	if !status.Ok() {
		return errors.New("a request for more than a reply can hold")
	}
	return s.send(reply[:size])
}

func (s *Server) send(message []byte) (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if len(message) > 0 {
		_, err = s.stream.Write(message)
	}
	return err
}

// invalidate has the kernel forget a node's attributes.
func (s *Server) invalidate(node uint64) {
	notice := struct {
		fuse.OutHeader
		fuse.NotifyInvalInodeOut
	}{fuse.OutHeader{Status: -fuse.NOTIFY_INVAL_INODE}, fuse.NotifyInvalInodeOut{Ino: node, Off: -1}}
	notice.OutHeader.Length = uint32(binary.Size(notice))
	message, _ := binary.Append(nil, binary.LittleEndian, notice) // its size is fixed
	_ = s.send(message)                                           // the reply that follows fails too
}

// The opcodes that this package looks at itself.
const (
	opStatfs = 17
	opInit   = 26
)

// readMessage reads a request or a reply. Each starts with its length.
func readMessage(stream io.Reader, buffer []byte) ([]byte, error) {
	const shortest = 16
	if _, err := io.ReadFull(stream, buffer[:shortest]); err != nil {
		return nil, err
	}
	size := int(binary.LittleEndian.Uint32(buffer))
	if size < shortest || size > len(buffer) {
		return nil, fmt.Errorf("a FUSE message of %d bytes", size)
	}
	_, err := io.ReadFull(stream, buffer[shortest:size])
	return buffer[:size], err
}
