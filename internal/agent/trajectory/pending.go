package trajectory

import (
	"errors"
	"io"
)

// Mask is yet to be written.
func Mask(Entry) Entry { panic("not written yet") }

// MaskText is yet to be written.
func MaskText(string) string { panic("not written yet") }

// WriteHTML is yet to be written.
func (t *Trajectory) WriteHTML(io.Writer) error { return errors.ErrUnsupported }
