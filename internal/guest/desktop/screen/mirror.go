package screen

import (
	"context"
	"fmt"
	"hash/maphash"
	"image"
	"sync/atomic"

	"github.com/jezek/xgb"
	"github.com/jezek/xgb/shm"
	"github.com/jezek/xgb/xfixes"
	"github.com/jezek/xgb/xproto"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/guest/desktop/display"
)

const allPlanes = 1<<32 - 1

// mirror is the screen as it was at the last capture or mark, in memory that is
// shared with the X server.
type mirror struct {
	conn *xgb.Conn
	root xproto.Window

	bitmap
	segment shm.Seg
	seed    maphash.Seed
	sums    []atomic.Uint64 // of each row; zero until it is needed. Scaled stripes share rows
}

// fetch asks the server to write the rows of area into the mirror.
func (m *mirror) fetch(screen image.Point, area image.Rectangle) (shm.GetImageCookie, error) {
	if m.area.Size() != screen {
		if err := m.allocate(screen); err != nil {
			return shm.GetImageCookie{}, fmt.Errorf("share memory with the X server: %w", err)
		}
		area = m.area
	}
	m.forgetSums(area)
	return shm.GetImage(m.conn, xproto.Drawable(m.root), 0, int16(area.Min.Y), uint16(screen.X), uint16(area.Dy()),
		allPlanes, xproto.ImageFormatZPixmap, m.segment, uint32(area.Min.Y*screen.X*pixelSize)), nil
}

// allocate uses System V's memory, since xgb cannot pass a descriptor.
func (m *mirror) allocate(size image.Point) (err error) {
	m.release()
	if m.segment, err = shm.NewSegId(m.conn); err != nil {
		return display.ErrGone
	}
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, size.X*size.Y*pixelSize, unix.IPC_CREAT|0o600)
	if err != nil {
		return err
	}
	// It now goes with its last user, however that ends. Linux still lets the server in.
	defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }()
	data, err := unix.SysvShmAttach(id, 0, 0)
	if err != nil {
		return err
	}
	shm.Attach(m.conn, m.segment, uint32(id), false)
	m.bitmap, m.sums = bitmap{area: image.Rectangle{Max: size}, data: data}, make([]atomic.Uint64, size.Y)
	m.seed = maphash.MakeSeed()
	return nil
}

func (m *mirror) release() {
	if m.data != nil {
		shm.Detach(m.conn, m.segment)
		_ = unix.SysvShmDetach(m.data)
		m.bitmap = bitmap{}
	}
}

// sum identifies what the rows from top up to bottom show.
func (m *mirror) sum(top, bottom int) (sum uint64) {
	for y := top; y < bottom; y++ {
		if m.sums[y].Load() == 0 {
			m.sums[y].Store(maphash.Bytes(m.seed, m.row(y, m.area)))
		}
		sum = maphash.Comparable(m.seed, [2]uint64{sum, m.sums[y].Load()})
	}
	return sum
}

func (m *mirror) forgetSums(area image.Rectangle) { clear(m.sums[area.Min.Y:area.Max.Y]) }

// drawPointer draws the pointer, which the server keeps out of the screen.
func (m *mirror) drawPointer(ctx context.Context) (erase func(), err error) {
	cursor, err := display.Await(ctx, xfixes.GetCursorImage(m.conn).Reply)
	if err != nil {
		return nil, err
	}
	whole := rectangle(cursor.X-int16(cursor.Xhot), cursor.Y-int16(cursor.Yhot), cursor.Width, cursor.Height)
	area := whole.Intersect(m.area)
	beneath := m.crop(area)
	for y := area.Min.Y; y < area.Max.Y; y++ {
		row := m.row(y, area)
		shape := cursor.CursorImage[(y-whole.Min.Y)*whole.Dx()+area.Min.X-whole.Min.X:][:area.Dx()]
		for x, argb := range shape { // premultiplied
			for channel := range 3 {
				under := &row[x*pixelSize+channel]
				*under = byte(argb>>(8*channel)) + byte(uint32(*under)*(255-argb>>24)/255)
			}
		}
	}
	m.forgetSums(area)
	return func() {
		m.copyFrom(beneath, area)
		m.forgetSums(area)
	}, nil
}
