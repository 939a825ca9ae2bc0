package desktop

import (
	"image"
	"testing"

	"pgregory.net/rapid"

	"github.com/fumehood/fumehood/api"
)

func TestWhatACallerSeesMapsOntoTheScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		upTo := func(least, most int) int { return rapid.IntRange(least, most).Draw(t, "n") }
		s := scale{own: image.Pt(upTo(200, 8192), upTo(200, 8192)), seen: image.Pt(upTo(1, 8192), upTo(1, 8192))}
		screen, p := image.Rectangle{Max: s.own}, api.Point{X: upTo(0, s.seen.X-1), Y: upTo(0, s.seen.Y-1)}

		at, err := s.point(p)
		if err != nil || !at.In(screen) {
			t.Fatalf("%v of %v is %v, %v", p, s, at, err)
		}
		if shrunk := s.seen.X <= s.own.X && s.seen.Y <= s.own.Y; shrunk && middle(at, s.own, s.seen) != image.Pt(p.X, p.Y) {
			t.Fatalf("%v of %v is %v, which is seen at %v", p, s, at, middle(at, s.own, s.seen))
		}
		region := api.Rect{X: p.X, Y: p.Y, Width: upTo(1, s.seen.X-p.X), Height: upTo(1, s.seen.Y-p.Y)}
		if got, err := s.region(&region); err != nil || got.Empty() || !got.In(screen) {
			t.Fatalf("%v of %v is %v, %v", region, s, got, err)
		}
		if _, err := s.point(api.Point{X: s.seen.X, Y: p.Y}); err == nil {
			t.Fatal("a point past the edge is taken")
		}
	})
}
