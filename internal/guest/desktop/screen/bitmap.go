package screen

import (
	"bytes"
	"encoding/binary"
	"image"
)

const pixelSize = 4

// bitmap is an area's pixels as the X server keeps them: blue, green, red, and a
// byte that means nothing.
type bitmap struct {
	area image.Rectangle
	data []byte
}

func newBitmap(area image.Rectangle) bitmap {
	return bitmap{area: area, data: make([]byte, area.Dx()*area.Dy()*pixelSize)}
}

// row returns the part of row y that is in the columns of area.
func (b bitmap) row(y int, area image.Rectangle) []byte {
	start := (y-b.area.Min.Y)*b.area.Dx() + area.Min.X - b.area.Min.X
	return b.data[start*pixelSize:][:area.Dx()*pixelSize]
}

// crop returns a copy of an area.
func (b bitmap) crop(area image.Rectangle) bitmap {
	part := newBitmap(area)
	part.copyFrom(b, area)
	return part
}

func (b bitmap) copyFrom(source bitmap, area image.Rectangle) {
	for y := area.Min.Y; y < area.Max.Y; y++ {
		copy(b.row(y, area), source.row(y, area))
	}
}

// difference returns the rectangle around the pixels in which part differs from b.
func (b bitmap) difference(part bitmap) (around image.Rectangle) {
	for y := part.area.Min.Y; y < part.area.Max.Y; y++ {
		ours, theirs := b.row(y, part.area), part.row(y, part.area)
		if bytes.Equal(ours, theirs) {
			continue
		}
		for i := 0; i < len(ours); i += pixelSize {
			if [3]byte(ours[i:]) != [3]byte(theirs[i:]) {
				x := part.area.Min.X + i/pixelSize
				around = around.Union(image.Rect(x, y, x+1, y+1))
			}
		}
	}
	return around
}

// intoRGBA converts b in place.
func (b bitmap) intoRGBA() *image.RGBA {
	swapRedAndBlue(b.data)
	return &image.RGBA{Pix: b.data, Stride: b.area.Dx() * pixelSize, Rect: b.area}
}

// fromRGBA undoes intoRGBA.
func fromRGBA(picture *image.RGBA) bitmap {
	swapRedAndBlue(picture.Pix)
	return bitmap{area: picture.Rect, data: picture.Pix}
}

// swapRedAndBlue also makes the pixels opaque.
func swapRedAndBlue(pixels []byte) {
	for ; len(pixels) >= pixelSize; pixels = pixels[pixelSize:] {
		binary.LittleEndian.PutUint32(pixels, binary.BigEndian.Uint32(pixels)>>8|0xff<<24)
	}
}
