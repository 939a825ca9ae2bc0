package api

import (
	"fmt"
	"strconv"
	"strings"
)

// Point is a pixel, counted from the top left.
type Point struct {
	X int `json:"x"`
	Y int `json:"y"`
}

// Rect is an area of pixels.
type Rect struct {
	X      int `json:"x"`
	Y      int `json:"y"`
	Width  int `json:"width"`
	Height int `json:"height"`
}

// ParseRect reads "X,Y,W,H".
func ParseRect(text string) (Rect, error) {
	n, ok := parseNumbers(text, ",", 4)
	if !ok {
		return Rect{}, Errorf(Invalid, "%.60q is not a region", text).WithHint("write it as X,Y,WIDTH,HEIGHT")
	}
	return Rect{X: n[0], Y: n[1], Width: n[2], Height: n[3]}, nil
}

func (r Rect) String() string { return fmt.Sprintf("%d,%d,%d,%d", r.X, r.Y, r.Width, r.Height) }

// Resolution is a size in pixels. In JSON it is text such as "1920x1080".
type Resolution struct{ Width, Height int }

// ParseResolution reads "WxH".
func ParseResolution(text string) (Resolution, error) {
	n, ok := parseNumbers(strings.ToLower(text), "x", 2)
	if !ok || min(n[0], n[1]) < 1 {
		return Resolution{}, Errorf(Invalid, "%.60q is not a size in pixels", text).WithHint("write it as WIDTHxHEIGHT, such as 1920x1080")
	}
	return Resolution{Width: n[0], Height: n[1]}, nil
}

func (r Resolution) String() string { return fmt.Sprintf("%dx%d", r.Width, r.Height) }

// IsZero reports whether none was given.
func (r Resolution) IsZero() bool { return r == Resolution{} }

// MarshalText implements [encoding.TextMarshaler].
func (r Resolution) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (r *Resolution) UnmarshalText(text []byte) (err error) {
	*r, err = ParseResolution(string(text))
	return err
}

func parseNumbers(text, separator string, count int) (numbers []int, ok bool) {
	for part := range strings.SplitSeq(text, separator) {
		number, err := strconv.ParseInt(strings.TrimSpace(part), 10, 32)
		if err != nil {
			return nil, false
		}
		numbers = append(numbers, int(number))
	}
	return numbers, len(numbers) == count
}
