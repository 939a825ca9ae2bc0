package trajectory

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	_ "image/jpeg" // the formats of a screenshot
	_ "image/png"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// figure is a use of a picture, in whose pixels its marks are.
type figure struct {
	ID            int // of the picture in the page
	Width, Height int
	Missing       string // why there is no picture
	Marks         []mark
}

// mark is a place that the pointer went to, or the end of a drag.
type mark struct {
	api.Point
	Radius  int
	Pressed bool
	Trail   string // of a drag, as SVG's points
}

// album puts each picture in the page once, as an SVG image that figures refer to.
type album struct {
	out      *bufio.Writer
	load     func(string) ([]byte, error)
	embedded map[string]*figure
}

func (a album) embed(picture string) (f *figure, err error) {
	if a.embedded[picture] == nil {
		a.embedded[picture], err = a.write(picture)
	}
	return a.embedded[picture], err
}

func (a album) write(picture string) (*figure, error) {
	data, err := a.load(picture)
	if errors.Is(err, api.NotFound) {
		return &figure{Missing: "This picture is no longer kept."}, nil
	} else if err != nil {
		return nil, fmt.Errorf("load the picture %s: %w", picture, err)
	}
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return &figure{Missing: "This is not a picture that can be shown."}, nil //nolint:nilerr // a sandbox must not be able to spoil its own record
	}
	f := &figure{ID: len(a.embedded), Width: size.Width, Height: size.Height}
	fmt.Fprintf(a.out, `<svg class="store"><defs><image id="p%d" width="%d" height="%d" href="data:image/%s;base64,`, f.ID, f.Width, f.Height, format)
	encoder := base64.NewEncoder(base64.StdEncoding, a.out)
	_, _ = encoder.Write(data) // the writer keeps its first error
	_ = encoder.Close()
	_, err = a.out.WriteString(`"/></defs></svg>`)
	return f, err
}

// markedBy returns a screen with the places that an entry points at, or nil if there are none.
func (f *figure) markedBy(e Entry) *figure {
	if f == nil || f.Missing != "" {
		return nil
	}
	view := cmp.Or(e.View, api.Resolution{Width: f.Width, Height: f.Height})
	scaled := func(p api.Point) api.Point {
		return api.Point{X: p.X * f.Width / max(view.Width, 1), Y: p.Y * f.Height / max(view.Height, 1)}
	}
	marked := *f
	for _, action := range e.Desktop {
		path := action.Path
		if action.X != nil && action.Y != nil && action.Type != api.DesktopMoveWindow {
			path = []api.Point{{X: *action.X, Y: *action.Y}}
		}
		if len(path) == 0 {
			continue
		}
		m := mark{
			Point: scaled(path[len(path)-1]), Radius: max(f.Width/50, 4),
			Pressed: action.Type != api.DesktopMove && action.Type != api.DesktopScroll,
		}
		if len(path) > 1 {
			var trail []string
			for _, point := range path {
				trail = append(trail, pointText(scaled(point)))
			}
			m.Trail = strings.Join(trail, " ")
		}
		marked.Marks = append(marked.Marks, m)
	}
	if marked.Marks == nil {
		return nil
	}
	return &marked
}
