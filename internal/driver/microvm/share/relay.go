package share

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// Relay is the machine's side: it passes its kernel's requests to a [Server].
// Its process must need nothing of the mount to do so.
type Relay struct {
	stream  io.ReadWriter
	device  int
	waiting string // a file that counts the requests under way

	sending sync.Mutex
	passed  chan struct{} // the reply to a marker has come
}

// marker is the number of a request that is the relay's own.
const marker = math.MaxUint64

// Mount mounts the server's folder, and reports to failed if the stream breaks.
// It needs fusectl in its usual place.
func Mount(stream io.ReadWriter, folder string, failed func(error)) (*Relay, error) {
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open /dev/fuse", err)
	}
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions,max_read=%d", device, maxTransfer)
	if err := unix.Mount("fumehood", folder, "fuse", unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return nil, os.NewSyscallError("mount FUSE", err)
	}
	r := &Relay{stream: stream, device: device, passed: make(chan struct{})}
	go func() { failed(r.passRequests()) }()
	go func() { failed(r.passReplies()) }()
	var stat unix.Stat_t
	err = unix.Stat(folder, &stat)
	r.waiting = fmt.Sprintf("/sys/fs/fuse/connections/%d/waiting", unix.Minor(stat.Dev))
	return r, err
}

func (r *Relay) passRequests() error {
	for buffer := make([]byte, maxMessage); ; {
		size, err := unix.Read(r.device, buffer)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOENT) { // its caller was killed
			continue
		}
		if err != nil {
			return os.NewSyscallError("read /dev/fuse", err)
		}
		r.sending.Lock()
		_, err = r.stream.Write(buffer[:size])
		if r.sending.Unlock(); err != nil {
			return err
		}
	}
}

func (r *Relay) passReplies() error {
	replies := bufio.NewReader(r.stream)
	for buffer := make([]byte, maxMessage); ; {
		reply, err := readMessage(replies, buffer)
		if err != nil {
			return err
		}
		if binary.LittleEndian.Uint64(reply[8:]) == marker {
			r.passed <- struct{}{}
		} else {
			_, _ = unix.Write(r.device, reply) // nobody may be waiting any more
		}
	}
}

// Hold returns once the server has every write, those to mapped files too, and
// the stream is empty. It stays so until release. Nothing must be using the mount.
func (r *Relay) Hold() (release func(), err error) {
	unix.Sync()
	header := fuse.InHeader{Opcode: opStatfs, Unique: marker, NodeId: fuse.FUSE_ROOT_ID}
	header.Length = uint32(binary.Size(header))
	for {
		r.sending.Lock()
		if err := binary.Write(r.stream, binary.LittleEndian, header); err != nil {
			r.sending.Unlock()
			return nil, err
		}
		<-r.passed
		count, err := os.ReadFile(r.waiting)
		if err == nil && strings.TrimSpace(string(count)) == "0" {
			return r.sending.Unlock, nil
		}
		if r.sending.Unlock(); err != nil {
			return nil, err
		}
		time.Sleep(time.Millisecond)
	}
}
