package remote

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/fumehood/fumehood/internal/snapshot/object"
)

// An index has, for each object of its pack in turn, its id and in four bytes the
// length that it has there.
const (
	labelSize  = len(object.ID{}) + 4
	packIDSize = 16

	fullPack   = 8 << 20
	maxObjects = 1 << 16 // in a pack
	// maxPack is one that was nearly full, and then took an object that zstd made larger.
	maxPack = fullPack + object.MaxSize + 1<<20
)

// packSize is where a pack is full.
var packSize = fullPack

// Neither fails with these options.
var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<20), zstd.WithEncoderCRC(false), zstd.WithZeroFrames(true))
		return e
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(object.MaxSize))
		return d
	})
)

// pack is one that is being filled.
type pack struct{ data, index []byte }

func (p *pack) add(k *keys, id object.ID, data []byte) {
	before := len(p.data)
	p.data = k.seal(p.data, encoder().EncodeAll(data, nil), id[:])
	p.index = binary.LittleEndian.AppendUint32(append(p.index, id[:]...), uint32(len(p.data)-before))
}

func (p *pack) count() int { return len(p.index) / labelSize }

func (p *pack) full() bool { return len(p.data) >= packSize || p.count() == maxObjects }

func newPackID() string { return hex.EncodeToString(random(packIDSize)) }

func isPackID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == packIDSize
}

// place is where an object lies in its pack.
type place struct {
	id      object.ID
	at, end int64
}

// unpack returns the object at a place, from the bytes that lie there.
func (p place) unpack(k *keys, stored []byte) ([]byte, error) {
	data, err := k.open(stored, p.id[:])
	if err == nil {
		data, err = decoder().DecodeAll(data, nil)
	}
	if err != nil || object.Sum(data) != p.id {
		return nil, fmt.Errorf("object %.12s is not as it was stored", p.id)
	}
	return data, nil
}

func (r *Remote) readIndex(ctx context.Context, pack string) ([]place, error) {
	data, err := r.readSealed(ctx, indexes+pack, int64(maxObjects*labelSize))
	if err != nil {
		return nil, err
	}
	places, err := parseIndex(data)
	if err != nil {
		return nil, r.damaged(indexes+pack, err)
	}
	return places, nil
}

// parseIndex returns at least one place.
func parseIndex(data []byte) (places []place, err error) {
	if len(data) == 0 || len(data)%labelSize != 0 {
		return nil, errors.New("it is no list of objects")
	}
	for at := int64(0); len(data) > 0; data = data[labelSize:] {
		end := at + int64(binary.LittleEndian.Uint32(data[len(object.ID{}):]))
		if end == at || end > maxPack {
			return nil, errors.New("an object's length is out of bounds")
		}
		places, at = append(places, place{object.ID(data), at, end}), end
	}
	return places, nil
}

// share is what a snapshot needs of one pack. With these a pull knows all that it
// lacks before it has read any folder.
type share struct {
	Pack    string `json:"pack"`
	Objects []byte `json:"objects"` // a bit for each of the index, the lowest first
}

func (s *share) add(i int) {
	for len(s.Objects) <= i/8 {
		s.Objects = append(s.Objects, 0)
	}
	s.Objects[i/8] |= 1 << (i % 8)
}

func (s *share) has(i int) bool { return i/8 < len(s.Objects) && s.Objects[i/8]&(1<<(i%8)) != 0 }
