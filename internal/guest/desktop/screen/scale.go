package screen

import (
	"encoding/binary"
	"image"
	"math"
)

// view is an area of a bitmap, seen at some size.
type view struct {
	area image.Rectangle
	size image.Point
}

// render returns the view as a bitmap of its own.
func (v view) render(source bitmap) bitmap {
	picture := newBitmap(image.Rectangle{Max: v.size})
	scaler := newScaler(v)
	inParallel(scaler.stripes(), func(w *worker, stripe int) {
		for y, end := scaler.stripe(stripe); y < end; y++ {
			row := picture.row(y, picture.area)
			copy(row, scaler.row(source, y, row, &w.blended))
		}
	})
	return picture
}

// scaler makes each pixel of a view the mean of what it covers, so that no thin
// line is lost. When it enlarges, it takes a pixel to cover as much as one of the
// source, which is bilinear interpolation.
type scaler struct {
	view
	columns, rows []blend // nil if the size stays
}

// blend is how one row or column is made from adjacent ones of the source.
type blend struct {
	first   int
	weights []uint64 // they add up to 256
}

func newScaler(v view) *scaler {
	if v.size == v.area.Size() {
		return &scaler{view: v}
	}
	return &scaler{view: v, columns: blends(v.area.Dx(), v.size.X), rows: blends(v.area.Dy(), v.size.Y)}
}

func blends(from, to int) []blend {
	step := float64(from) / float64(to)
	reach := max(step, 1) / 2
	all := make([]blend, to)
	for i := range all {
		centre := (float64(i) + 0.5) * step
		start, end := max(centre-reach, 0), min(centre+reach, float64(from))
		// Rounding the running total, and not each share, keeps the sum exact.
		upTo := func(edge int) uint64 {
			return uint64(math.Round(256 * (min(max(float64(edge), start), end) - start) / (end - start)))
		}
		all[i].first = int(start)
		for source := all[i].first; float64(source) < end; source++ {
			all[i].weights = append(all[i].weights, upTo(source+1)-upTo(source))
		}
	}
	return all
}

func (s *scaler) stripes() int { return (s.size.Y + stripeRows - 1) / stripeRows }

// stripe returns the view's rows that are in a stripe.
func (s *scaler) stripe(index int) (top, bottom int) {
	return index * stripeRows, min((index+1)*stripeRows, s.size.Y)
}

// sources returns the source's rows of which some of the view's are made.
func (s *scaler) sources(top, bottom int) (int, int) {
	if s.rows != nil {
		last := s.rows[bottom-1]
		top, bottom = s.rows[top].first, last.first+len(last.weights)
	}
	return s.area.Min.Y + top, s.area.Min.Y + bottom
}

// A pixel is blended as one number, in which each colour has a lane of 16 bits: its
// own 8, and room for a weight.
const (
	colourLanes = 0x00ff_00ff_00ff
	half        = 0x0080_0080_0080
)

func spread(pixel uint32) uint64 { return (uint64(pixel) | uint64(pixel)<<24) & colourLanes }

func gather(lanes uint64) uint32 { return uint32(lanes | lanes>>24) }

// unweigh divides each lane of a weighted sum by 256.
func unweigh(sum uint64) uint64 { return (sum + half) >> 8 & colourLanes }

// row returns a row of the view: the source's own, or else buffer, filled.
func (s *scaler) row(source bitmap, y int, buffer []byte, scratch *[]uint64) []byte {
	if s.rows == nil {
		return source.row(s.area.Min.Y+y, s.area)
	}
	blended := resized(scratch, s.area.Dx())
	clear(blended)
	for i, weight := range s.rows[y].weights {
		accumulate(blended, source.row(s.area.Min.Y+s.rows[y].first+i, s.area), weight)
	}
	for x, column := range s.columns {
		var sum uint64
		for i, weight := range column.weights {
			sum += weight * unweigh(blended[column.first+i])
		}
		binary.LittleEndian.PutUint32(buffer[x*pixelSize:], gather(unweigh(sum)))
	}
	return buffer
}

func accumulate(sums []uint64, pixels []byte, weight uint64) {
	for x := range sums {
		sums[x] += weight * spread(binary.LittleEndian.Uint32(pixels[x*pixelSize:][:pixelSize]))
	}
}
