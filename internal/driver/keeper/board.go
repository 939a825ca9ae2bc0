package keeper

import (
	"errors"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver/rootfs"
)

// board is memory that the keeper shares with its daemon. For each slot it says
// whether that sandbox may have denials to collect. Most commands have none,
// and asking would add a tenth to a short one.
type board [rootfs.Slots]atomic.Bool

const boardSize = int(unsafe.Sizeof(board{}))

func newBoard() (*board, *os.File, error) {
	fd, err := unix.MemfdCreate("fumehood-board", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "board")
	if err := file.Truncate(int64(boardSize)); err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	b, err := mapBoard(fd)
	return b, file, err
}

// mapBoard maps a board for as long as the process lives.
func mapBoard(fd int) (*board, error) {
	memory, err := unix.Mmap(fd, 0, boardSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return (*board)(unsafe.Pointer(&memory[0])), nil
}
