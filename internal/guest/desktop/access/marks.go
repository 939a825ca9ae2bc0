package access

import (
	"image"
	"image/color"
	"image/draw"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/fumehood/fumehood/api"
)

// inks are dark enough for white text, and tell a label's box from its neighbours'.
var inks = []color.RGBA{
	{0xc6, 0x1a, 0x27, 0xff}, {0x0b, 0x57, 0xd0, 0xff}, {0x0d, 0x73, 0x2f, 0xff},
	{0x8e, 0x24, 0xaa, 0xff}, {0xa8, 0x4b, 0x00, 0xff}, {0x00, 0x69, 0x70, 0xff},
}

var face = basicfont.Face7x13

// DrawMarks outlines each element that can be acted on, and labels it with its
// ref. Their bounds are in the picture's pixels.
func DrawMarks(onto *image.RGBA, elements []api.Element) {
	marked := slices.DeleteFunc(slices.Clone(elements), func(e api.Element) bool {
		return e.Ref == "" || e.Bounds == nil || !rectangle(*e.Bounds).Overlaps(onto.Rect) ||
			!isControl(e.Role) || slices.Contains(e.States, covered) || slices.Contains(e.States, "disabled")
	})
	ink := func(i int) image.Image { return image.NewUniform(inks[i%len(inks)]) }
	for i, e := range marked {
		drawBox(onto, rectangle(*e.Bounds), ink(i))
	}
	var labels []image.Rectangle // drawn last, so that no line crosses one
	for i, e := range marked {
		label := placeLabel(image.Pt(len(e.Ref)*face.Advance+3, face.Height-1), rectangle(*e.Bounds), onto.Rect, labels)
		labels = append(labels, label)
		draw.Draw(onto, label, ink(i), image.Point{}, draw.Src)
		pen := font.Drawer{Dst: onto, Src: image.White, Face: face, Dot: fixed.P(label.Min.X+2, label.Min.Y+face.Ascent)}
		pen.DrawString(e.Ref)
	}
}

func drawBox(onto *image.RGBA, box image.Rectangle, ink image.Image) {
	for _, side := range []image.Rectangle{
		image.Rect(box.Min.X, box.Min.Y, box.Max.X, box.Min.Y+1), image.Rect(box.Min.X, box.Max.Y-1, box.Max.X, box.Max.Y),
		image.Rect(box.Min.X, box.Min.Y, box.Min.X+1, box.Max.Y), image.Rect(box.Max.X-1, box.Min.Y, box.Max.X, box.Max.Y),
	} {
		draw.Draw(onto, side, ink, image.Point{}, draw.Src)
	}
}

// placeLabel finds a place at a corner of box that is in the picture and clear of
// the other labels. Text starts at the left, so a wide box has room at its right.
func placeLabel(size image.Point, box, picture image.Rectangle, taken []image.Rectangle) image.Rectangle {
	box = box.Intersect(picture)
	left, right := box.Min.X, box.Max.X-size.X
	corners := []image.Point{{left, box.Min.Y - size.Y + 2}, {left, box.Max.Y - 2}, {right, box.Min.Y}, box.Min}
	if box.Dx() > 4*size.X {
		corners = slices.Insert(corners, 0, image.Pt(right, box.Min.Y))
	}
	for _, corner := range corners {
		if label := (image.Rectangle{Max: size}).Add(corner); label.In(picture) && !slices.ContainsFunc(taken, label.Overlaps) {
			return label
		}
	}
	return image.Rectangle{Max: size}.Add(box.Min)
}
