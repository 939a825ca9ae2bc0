package screen

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"image"
	"math/bits"
)

// stripeRows weighs the size of a picture against the work for a small change.
const stripeRows = 24

// PNG's filters.
const (
	filterNone = 0
	filterUp   = 2
)

// stripe is some rows of a PNG that refer to no others, so that it can be made
// beside the rest, and kept while they change.
type stripe struct {
	chunk  []byte // an IDAT with deflate blocks that end on a byte's edge
	adler  uint32 // of what they hold
	length int    // of that too
}

func encodePNG(picture bitmap) []byte {
	scaler := newScaler(view{area: picture.area, size: picture.area.Size()})
	stripes := make([]stripe, scaler.stripes())
	inParallel(len(stripes), func(w *worker, i int) { stripes[i].encode(w, scaler, picture, i) })
	return assemble(scaler.size, stripes)
}

func (s *stripe) encode(w *worker, scaler *scaler, source bitmap, index int) {
	top, bottom := scaler.stripe(index)
	lineSize := 1 + 3*scaler.size.X
	s.length = (bottom - top) * lineSize
	filtered := resized(&w.filtered, s.length+overrun)
	above := resized(&w.scaled[(top+1)%2], scaler.size.X*pixelSize)
	clear(above) // to subtract nothing from the first row
	for y := top; y < bottom; y++ {
		row := scaler.row(source, y, resized(&w.scaled[y%2], len(above)), &w.blended)
		line := filtered[(y-top)*lineSize:]
		line[0] = filterUp
		subtract(line[1:], row, above)
		above = row
	}
	filtered[0], filtered = filterNone, filtered[:s.length]
	s.adler = adler(filtered)

	chunk := bytes.NewBuffer(beginChunk(s.chunk[:0], "IDAT"))
	w.deflater.Reset(chunk)
	_, _ = w.deflater.Write(filtered) // a buffer does not fail
	_ = w.deflater.Flush()
	s.chunk = endChunk(chunk.Bytes(), 0)
}

// overrun is how far subtract may write past its result.
const overrun = 2

// subtract writes the red, green and blue of row, less those of above. It takes two
// pixels at a time, with each byte's top bit kept apart so that no borrow crosses it.
func subtract(result, row, above []byte) {
	const tops = 0x8080808080808080
	for len(row) >= 8 && len(above) >= 8 && len(result) >= 8 {
		a, b := binary.LittleEndian.Uint64(row), binary.LittleEndian.Uint64(above)
		both := bits.ReverseBytes64(((a | tops) - (b &^ tops)) ^ ((a ^ ^b) & tops))
		binary.LittleEndian.PutUint64(result, both>>40|both&0xffffff00<<16)
		result, row, above = result[6:], row[8:], above[8:]
	}
	if len(row) > 0 {
		result[0], result[1], result[2] = row[2]-above[2], row[1]-above[1], row[0]-above[0]
	}
}

// assemble puts a PNG's and a zlib stream's beginning and end around stripes.
func assemble(size image.Point, stripes []stripe) []byte {
	const (
		signature  = "\x89PNG\r\n\x1a\n"
		eightBit   = "\x08\x02\x00\x00\x00" // RGB, not interlaced
		zlibHeader = "\x78\x01"
		lastBlock  = "\x01\x00\x00\xff\xff" // stored, and empty
		framing    = 128                    // room for all but the stripes
	)
	length, sum := framing, uint32(1)
	for _, s := range stripes {
		length, sum = length+len(s.chunk), joinAdler(sum, s.adler, s.length)
	}
	dimensions := binary.BigEndian.AppendUint64(nil, uint64(size.X)<<32|uint64(size.Y))

	file := append(make([]byte, 0, length), signature...)
	file = appendChunk(file, "IHDR", append(dimensions, eightBit...))
	file = appendChunk(file, "IDAT", []byte(zlibHeader))
	for _, s := range stripes {
		file = append(file, s.chunk...)
	}
	file = appendChunk(file, "IDAT", binary.BigEndian.AppendUint32([]byte(lastBlock), sum))
	return appendChunk(file, "IEND", nil)
}

func appendChunk(file []byte, kind string, data []byte) []byte {
	return endChunk(append(beginChunk(file, kind), data...), len(file))
}

func beginChunk(file []byte, kind string) []byte {
	return append(append(file, 0, 0, 0, 0), kind...)
}

// endChunk gives the chunk that was begun at start its length and its checksum.
func endChunk(file []byte, start int) []byte {
	binary.BigEndian.PutUint32(file[start:], uint32(len(file)-start-8))
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start+4:]))
}
