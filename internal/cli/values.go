package cli

import (
	"errors"
	"math"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/fumehood/fumehood/api"
)

// parsed is a flag that hands each of its values to a function.
type parsed struct {
	kind string // what help shows in the value's place
	set  func(string) error
}

func (p parsed) String() string { return "" }
func (p parsed) Type() string   { return p.kind }

// Set folds a hint into the message, which is all that pflag passes on.
func (p parsed) Set(text string) error {
	err := p.set(text)
	if failure := api.AsError(err); failure != nil && failure.Hint != "" {
		return errors.New(failure.Hint)
	}
	return err
}

// limit is a flag that must be above zero. To the API zero means "the default",
// which is not what someone who typed --memory 0 has in mind.
func limit[T ~int | ~int64 | ~float64](into *T, kind string, parse func(string) (T, error)) pflag.Value {
	return parsed{kind, func(text string) error {
		value, err := parse(text)
		if err != nil {
			return err
		}
		if value <= 0 {
			return errors.New("it must be above zero; leave the flag out for the default")
		}
		*into = value
		return nil
	}}
}

func sizeLimit(into *api.Size) pflag.Value     { return limit(into, "SIZE", api.ParseSize) }
func timeLimit(into *api.Duration) pflag.Value { return limit(into, "TIME", api.ParseDuration) }
func countLimit(into *int) pflag.Value         { return limit(into, "N", parseCount) }

// repeated is a flag that adds to a list.
func repeated[T any](into *[]T, kind string, parse func(string) (T, error)) pflag.Value {
	return parsed{kind, func(text string) error {
		value, err := parse(text)
		if err == nil {
			*into = append(*into, value)
		}
		return err
	}}
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("it is not a whole number")
	}
	return n, nil
}

func parseFraction(text string) (float64, error) {
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(n) || math.IsInf(n, 0) {
		return 0, errors.New("it is not a number such as 2 or 0.5")
	}
	return n, nil
}

// oneFile is a flag that names a file. A second would silently take the place of
// the first, and an unset shell variable would silently name none.
func oneFile(into *string) pflag.Value {
	return parsed{"FILE", func(path string) error {
		switch {
		case path == "":
			return errors.New("it names no file")
		case *into != "":
			return errors.New("it can be given only once")
		}
		*into = path
		return nil
	}}
}
