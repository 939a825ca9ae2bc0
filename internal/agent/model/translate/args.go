// Package translate is what the vendors' translations have in common: reading a
// call, choosing the pictures to send, and telling what went wrong with a request.
package translate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/fumehood/fumehood/api"
)

const (
	// PixelsPerClick is how far Chromium scrolls for a click of the wheel.
	PixelsPerClick = 120
	longestWait    = 5 * time.Minute
	largestNumber  = 1e6
)

// Args reads a call's arguments. It keeps the first mistake and goes on with zero
// values, so that a translation reads straight through and asks once at the end.
type Args struct {
	// View is the size of the screen that points must be on.
	View    api.Resolution
	values  map[string]json.RawMessage
	mistake string
}

// ReadArgs takes a JSON object, or nothing.
func ReadArgs(text []byte, view api.Resolution) *Args {
	a := &Args{View: view}
	if len(bytes.TrimSpace(text)) > 0 && json.Unmarshal(text, &a.values) != nil {
		a.Fail("the arguments are not a JSON object")
	}
	return a
}

// Fail notes a mistake.
func (a *Args) Fail(format string, args ...any) {
	a.mistake = cmp.Or(a.mistake, fmt.Sprintf(format, args...))
}

// Mistake returns the first, if there was any.
func (a *Args) Mistake() string { return a.mistake }

// Has reports whether an argument is there, and not null.
func (a *Args) Has(name string) bool {
	value, given := a.values[name]
	return given && string(value) != "null"
}

// Either returns the first of an argument's spellings that is there, or else the first.
func (a *Args) Either(names ...string) string {
	for _, name := range names {
		if a.Has(name) {
			return name
		}
	}
	return names[0]
}

// Decode reads an argument that must be there. A mistake says that it must be kind.
func (a *Args) Decode(name, kind string, into any) {
	if !a.Has(name) {
		a.Fail("%s is missing", name)
	} else if json.Unmarshal(a.values[name], into) != nil {
		a.Fail("%s must be %s", name, kind)
	}
}

// Text reads a string.
func (a *Args) Text(name string) (text string) {
	a.Decode(name, "a string", &text)
	return text
}

// Number also takes one in quotes, as small models often write it.
func (a *Args) Number(name string) float64 {
	var text json.Number
	a.Decode(name, "a number", &text)
	number, _ := strconv.ParseFloat(text.String(), 64) // an overflow is infinite
	if math.Abs(number) > largestNumber {
		a.Fail("%s is too large", name)
		return 0
	}
	return number
}

// Int rounds a number.
func (a *Args) Int(name string) int { return int(math.Round(a.Number(name))) }

// Bool reads true or false.
func (a *Args) Bool(name string) (is bool) {
	a.Decode(name, "true or false", &is)
	return is
}

// Seconds reads how long to wait or to hold a key.
func (a *Args) Seconds(name string) api.Duration {
	duration := time.Duration(a.Number(name) * float64(time.Second))
	if duration < 0 || duration > longestWait {
		a.Fail("%s must be from 0 to %g seconds", name, longestWait.Seconds())
	}
	return api.Duration(duration)
}

// Chord reads keys that are pressed together, as a list or joined by "+".
func (a *Args) Chord(name string) string {
	var keys []string
	if json.Unmarshal(a.values[name], &keys) != nil || keys == nil {
		keys = []string{a.Text(name)}
	}
	return strings.Join(keys, "+")
}

// Optional reads an argument that may be left out.
func Optional[T any](a *Args, read func(string) T, name string, otherwise T) T {
	if !a.Has(name) {
		return otherwise
	}
	return read(name)
}

// Point reads a place on the screen from two arguments.
func (a *Args) Point(x, y string) api.Point { return a.OnScreen(a.Number(x), a.Number(y)) }

// OnScreen returns the pixel at a place.
func (a *Args) OnScreen(x, y float64) api.Point {
	if x < 0 || y < 0 || x >= float64(a.View.Width) || y >= float64(a.View.Height) {
		a.Fail("(%g, %g) is off the screen, which is %s", x, y, a.View)
		return api.Point{}
	}
	return api.Point{X: int(x), Y: int(y)}
}

// Region returns what is between two corners, of which the second is just outside it.
func (a *Args) Region(x0, y0, x1, y1 float64) *api.Rect {
	first, last := a.OnScreen(x0, y0), a.OnScreen(max(x1-1, 0), max(y1-1, 0))
	if x1 < x0+1 || y1 < y0+1 {
		a.Fail("the region is empty: its top left corner comes first")
	}
	return &api.Rect{X: first.X, Y: first.Y, Width: last.X - first.X + 1, Height: last.Y - first.Y + 1}
}

// Scroll turns the wheel by some clicks, in the direction that an argument names.
func (a *Args) Scroll(direction string, clicks int) api.DesktopAction {
	way, known := map[string]api.Point{"up": {Y: -1}, "down": {Y: 1}, "left": {X: -1}, "right": {X: 1}}[a.Text(direction)]
	if !known {
		a.Fail("%s must be up, down, left or right", direction)
	} else if clicks < 0 {
		a.Fail("the distance to scroll is below zero")
	}
	return api.DesktopAction{Type: api.DesktopScroll, DX: way.X * clicks, DY: way.Y * clicks}
}

// Clicks returns the clicks of the wheel that come nearest to a distance, and at
// least one for any.
func Clicks(pixels float64) int {
	if pixels == 0 {
		return 0
	}
	return int(math.Copysign(max(1, math.Round(math.Abs(pixels)/PixelsPerClick)), pixels))
}

// At gives an action its place.
func At(p api.Point, action api.DesktopAction) api.DesktopAction {
	action.X, action.Y = &p.X, &p.Y
	return action
}
