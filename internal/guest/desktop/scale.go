package desktop

import (
	"image"

	"github.com/fumehood/fumehood/api"
)

// scale goes between the screen's pixels and those in which a caller sees it.
type scale struct{ own, seen image.Point }

func (t *turn) scale() scale {
	s := scale{own: t.screen.Size(), seen: pixels(t.Size)}
	if t.Size.IsZero() {
		s.seen = s.own
	}
	return s
}

func pixels(size api.Resolution) image.Point { return image.Pt(size.Width, size.Height) }

func resolution(size image.Point) api.Resolution {
	return api.Resolution{Width: size.X, Height: size.Y}
}

func rectangle(r api.Rect) image.Rectangle { return image.Rect(r.X, r.Y, r.X+r.Width, r.Y+r.Height) }

func rect(r image.Rectangle) api.Rect {
	return api.Rect{X: r.Min.X, Y: r.Min.Y, Width: r.Dx(), Height: r.Dy()}
}

// middle returns the pixel under the middle of p, on a grid of another size.
func middle(p, from, to image.Point) image.Point {
	return image.Pt((2*p.X+1)*to.X/(2*from.X), (2*p.Y+1)*to.Y/(2*from.Y))
}

// edge is for a corner or a size, which lie between pixels. It rounds to the nearest.
func edge(p, from, to image.Point) image.Point {
	nearest := func(n, from, to int) int {
		if n < 0 {
			return -((-2*n*to + from) / (2 * from))
		}
		return (2*n*to + from) / (2 * from)
	}
	return image.Pt(nearest(p.X, from.X, to.X), nearest(p.Y, from.Y, to.Y))
}

// area leaves at least a pixel of anything, and on the grid if r is.
func area(r image.Rectangle, from, to image.Point) image.Rectangle {
	scaled := image.Rectangle{Min: edge(r.Min, from, to), Max: edge(r.Max, from, to)}
	if scaled.Dx() == 0 {
		scaled.Min.X = middle(r.Min, from, to).X
		scaled.Max.X = scaled.Min.X + 1
	}
	if scaled.Dy() == 0 {
		scaled.Min.Y = middle(r.Min, from, to).Y
		scaled.Max.Y = scaled.Min.Y + 1
	}
	return scaled
}

func (s scale) point(p api.Point) (image.Point, error) {
	if !image.Pt(p.X, p.Y).In(image.Rectangle{Max: s.seen}) {
		return image.Point{}, api.Errorf(api.Invalid, "the point %d,%d is off the screen, which is %s", p.X, p.Y, resolution(s.seen))
	}
	return middle(image.Pt(p.X, p.Y), s.seen, s.own), nil
}

// region returns the whole screen for none.
func (s scale) region(r *api.Rect) (image.Rectangle, error) {
	if r == nil {
		return image.Rectangle{Max: s.own}, nil
	}
	if min(r.X, r.Y) < 0 || r.Width > s.seen.X-r.X || r.Height > s.seen.Y-r.Y {
		return image.Rectangle{}, api.Errorf(api.Invalid, "the region %s goes off the screen, which is %s", r, resolution(s.seen))
	}
	return area(rectangle(*r), s.seen, s.own), nil
}

// show returns where the caller sees a part of the screen.
func (s scale) show(r api.Rect) api.Rect { return rect(area(rectangle(r), s.own, s.seen)) }
