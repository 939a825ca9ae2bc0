package tree

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// pieceSize is where files are cut, so that a large one which changes in one place
// shares the rest with its earlier self.
const pieceSize = 1 << 20

// piece is a stretch of a file. What no piece covers is a hole.
type piece struct {
	at, size int64
	id       object.ID
}

var pieceBuffers = sync.Pool{New: func() any { return new([pieceSize]byte) }}

// PutContent stores the first e.Size bytes of a file, and notes them in e.
func PutContent(objects object.Store, e *Entry, file *os.File) error {
	buffer := pieceBuffers.Get().(*[pieceSize]byte)
	defer pieceBuffers.Put(buffer)
	var pieces []piece
	for at := int64(0); at < e.Size; {
		start, end, err := nextData(file, at, e.Size)
		for at = start; at < end && err == nil; {
			p := piece{at: at, size: min(end, (at/pieceSize+1)*pieceSize) - at}
			if _, err = file.ReadAt(buffer[:p.size], at); err == nil {
				p.id, err = objects.Put(buffer[:p.size])
			}
			pieces, at = append(pieces, p), at+p.size
		}
		if errors.Is(err, io.EOF) {
			return api.Errorf(api.Conflict, "%s shrank while it was read", file.Name())
		} else if err != nil {
			return err
		}
	}
	return e.setPieces(objects, pieces)
}

// nextData finds the first stretch from at on that is no hole.
func nextData(file *os.File, at, size int64) (start, end int64, err error) {
	start, err = file.Seek(at, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return size, size, nil
	}
	if err == nil {
		end, err = file.Seek(start, unix.SEEK_HOLE)
	}
	return start, min(end, size), err
}

// PutBytes stores data as a file's content, and notes it in e.
func PutBytes(objects object.Store, e *Entry, data []byte) error {
	var pieces []piece
	for at := 0; at < len(data); at += pieceSize {
		part := data[at:min(at+pieceSize, len(data))]
		id, err := objects.Put(part)
		if err != nil {
			return err
		}
		pieces = append(pieces, piece{int64(at), int64(len(part)), id})
	}
	e.Size = int64(len(data))
	return e.setPieces(objects, pieces)
}

func (e *Entry) setPieces(objects object.Store, pieces []piece) (err error) {
	e.Content, e.Pieces = object.ID{}, false
	if len(pieces) == 1 && pieces[0].size == e.Size {
		e.Content = pieces[0].id
	} else if len(pieces) > 0 {
		data := []byte{piecesTag}
		for _, p := range pieces {
			data = append(binary.AppendUvarint(binary.AppendUvarint(data, uint64(p.at)), uint64(p.size)), p.id[:]...)
		}
		e.Pieces = true
		e.Content, err = objects.Put(data)
	}
	return err
}

func (e *Entry) pieces(objects object.Getter) (pieces []piece, err error) {
	if e.Content.IsZero() {
		return nil, nil
	}
	if !e.Pieces {
		return []piece{{size: e.Size, id: e.Content}}, nil
	}
	err = read(objects, e.Content, func(tag byte, d *decoder) {
		d.failed = tag != piecesTag
		for end := int64(0); len(d.data) > 0; {
			p := piece{int64(d.number()), int64(d.number()), d.id()}
			d.failed = d.failed || p.at < end || p.size <= 0 || p.size > e.Size-p.at
			pieces, end = append(pieces, p), p.at+p.size
		}
	})
	return pieces, err
}

func (p piece) read(objects object.Getter) ([]byte, error) {
	data, err := objects.Get(p.id)
	if err == nil && int64(len(data)) != p.size {
		return nil, api.Errorf(api.Damaged, "object %.12s is not as long as its file says", p.id)
	}
	return data, err
}

// WriteContent gives an empty file the content of e, with its holes.
func WriteContent(objects object.Getter, e *Entry, file *os.File) error {
	pieces, err := e.pieces(objects)
	var end int64
	for i := 0; i < len(pieces) && err == nil; i++ {
		var data []byte
		if data, err = pieces[i].read(objects); err == nil {
			_, err = file.WriteAt(data, pieces[i].at)
		}
		end = pieces[i].at + pieces[i].size
	}
	if err == nil && end < e.Size {
		err = file.Truncate(e.Size)
	}
	return err
}

// ReadContent returns the bytes of a file, in which holes are zeros.
func ReadContent(objects object.Getter, e *Entry) (io.Reader, error) {
	pieces, err := e.pieces(objects)
	return &contentReader{objects: objects, pieces: append(pieces, piece{at: e.Size})}, err
}

type contentReader struct {
	objects object.Getter
	pieces  []piece // those not yet read, and an empty one at the file's end
	at      int64
	current bytes.Reader
}

func (r *contentReader) Read(into []byte) (n int, err error) {
	defer func() { r.at += int64(n) }()
	if r.current.Len() == 0 {
		next := r.pieces[0]
		if r.at < next.at {
			n = int(min(int64(len(into)), next.at-r.at))
			clear(into[:n])
			return n, nil
		}
		if next.size == 0 {
			return 0, io.EOF
		}
		data, err := next.read(r.objects)
		if err != nil {
			return 0, err
		}
		r.current.Reset(data)
		r.pieces = r.pieces[1:]
	}
	return r.current.Read(into)
}
