package share

import (
	"encoding/gob"
	"errors"
	"io"
	"os"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
)

// saved is the first value of a gob stream. The content of each removed file
// follows, in pieces, of which the last is empty and at its end. Gob keeps names that are not UTF-8.
type saved struct {
	Greeting           []byte
	LastID, LastPrefix uint64
	Nodes              []savedNode
	Handles            []savedHandle
	Removed            []removedFile
}

type savedNode struct {
	State  nodeState
	Parent uint64
}

type savedHandle struct {
	State handleState
	Node  uint64
}

// removedFile is one that is still open, and so in no copy of the folder.
type removedFile struct {
	Node           uint64
	Mode, UID, GID uint32
}

// maxRemoved bounds what a save takes of the disk, beside the machine's memory.
const maxRemoved = 512 * api.MiB

// Save writes what the kernel knows of the folder. Its [Relay] must be held.
func (s *Server) Save(to io.Writer) error {
	for deadline := time.Now().Add(10 * time.Second); !s.answering.TryLock(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the machine has left replies unread")
		}
	}
	defer s.answering.Unlock()
	t := s.tree
	state := saved{Greeting: s.greeting, LastID: t.lastID, LastPrefix: t.lastPrefix}
	for _, h := range t.handles {
		state.Handles = append(state.Handles, savedHandle{h.handleState, h.node.ID})
	}
	for _, n := range t.nodes {
		if n.parent != nil {
			state.Nodes = append(state.Nodes, savedNode{n.nodeState, n.parent.ID})
			continue
		}
		state.Nodes = append(state.Nodes, savedNode{State: n.nodeState})
		var stat unix.Stat_t
		if n.Kind == unix.S_IFREG && t.using(n.ID, func(_ *node, fd int) error { return unix.Fstat(fd, &stat) }) == nil {
			state.Removed = append(state.Removed, removedFile{n.ID, stat.Mode & 0o777, stat.Uid, stat.Gid})
		}
	}
	encoder := gob.NewEncoder(to)
	room, err := maxRemoved, encoder.Encode(state)
	for i := 0; i < len(state.Removed) && err == nil; i++ {
		err = t.using(state.Removed[i].Node, func(_ *node, fd int) error { return saveContent(encoder, fd, &room) })
	}
	return err
}

type piece struct {
	Offset int64
	Data   []byte
}

// saveContent leaves out holes, and takes what it writes from room.
func saveContent(encoder *gob.Encoder, path int, room *api.Size) error {
	fd, err := reopen(path, unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	for buffer, offset := make([]byte, maxTransfer), int64(0); *room >= 0; {
		size := 0
		if offset, err = unix.Seek(fd, offset, unix.SEEK_DATA); err == nil {
			size, err = unix.Pread(fd, buffer, offset)
		} else if errors.Is(err, unix.ENXIO) {
			offset, err = unix.Seek(fd, 0, io.SeekEnd)
		}
		if err == nil {
			err = encoder.Encode(piece{offset, buffer[:size]})
		}
		if err != nil || size == 0 {
			return err
		}
		offset, *room = offset+int64(size), *room-api.Size(size)
	}
	return api.Errorf(api.TooLarge, "its programs hold more than %s of files that were removed", maxRemoved).WithHint("have them close those")
}

// Restore comes before [Server.Serve], on a folder that is as it was at the save.
func (s *Server) Restore(from io.Reader) error {
	var state saved
	decoder := gob.NewDecoder(from)
	if err := decoder.Decode(&state); err != nil {
		return err
	}
	if s.greeting = state.Greeting; s.greeting != nil {
		s.protocol.HandleRequest([][]byte{s.greeting}, [][]byte{make([]byte, maxMessage)})
	}
	t := s.tree
	t.lastID, t.lastPrefix = state.LastID, state.LastPrefix
	for _, n := range state.Nodes {
		t.nodes[n.State.ID] = &node{nodeState: n.State}
	}
	for _, n := range state.Nodes {
		if parent := t.nodes[n.Parent]; parent != nil && isName(n.State.Name) && n.State.ID != fuse.FUSE_ROOT_ID {
			t.nodes[n.State.ID].attach(parent, n.State.Name)
		}
	}
	revived := map[uint64]*os.File{}
	for _, removed := range state.Removed {
		file, err := t.revive(decoder, removed)
		if err != nil {
			return err
		}
		defer file.Close()
		revived[removed.Node] = file
	}
	for _, saved := range state.Handles {
		h := &handle{handleState: saved.State, node: t.nodes[saved.Node], fd: -1}
		open := func(_ *node, fd int) (err error) {
			h.fd, err = reopen(fd, h.Access&unix.O_ACCMODE)
			return err
		}
		// A file of the host may have gone since, which only its user need learn.
		if file := revived[saved.Node]; file != nil {
			_ = open(nil, int(file.Fd()))
		} else {
			_ = t.using(saved.Node, open)
		}
		if h.node != nil {
			t.keep(h)
		}
	}
	return nil
}

// revive makes a removed file again, with no name, in the folder's [Spare].
func (t *tree) revive(decoder *gob.Decoder, removed removedFile) (*os.File, error) {
	fd, err := unix.Openat(t.root, Spare, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, removed.Mode)
	if err != nil { // it is read-only, or this kernel's overlays make no such files
		if fd, err = unix.MemfdCreate("removed", unix.MFD_CLOEXEC); err != nil {
			return nil, os.NewSyscallError("memfd_create", err)
		}
	}
	file := os.NewFile(uintptr(fd), "a removed file")
	err = errors.Join(file.Chown(int(removed.UID), int(removed.GID)), file.Chmod(os.FileMode(removed.Mode)))
	for err == nil {
		var next piece
		if err = decoder.Decode(&next); err == nil && len(next.Data) == 0 {
			return file, file.Truncate(next.Offset)
		}
		if err == nil {
			_, err = file.WriteAt(next.Data, next.Offset)
		}
	}
	return nil, errors.Join(err, file.Close())
}

// Spare is the name, in the folder, of one on whose disk files may be made.
const Spare = "root"
