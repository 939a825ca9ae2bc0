package sandbox

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/timeline"
	"github.com/fumehood/fumehood/internal/wire"
)

// report is a line from a kernel. A cell's code can write anything there, so one
// that makes no sense is left out, and is not held against the guest.
type report struct {
	Display api.Bundle     `json:"display"`
	Value   api.Bundle     `json:"value"`
	Error   *api.CellError `json:"error"`
}

// cellOutput turns the frames of a cell into events, within the limits.
type cellOutput struct {
	emit func(api.CellEvent)

	tail      timeline.Tail
	failure   *api.CellError
	truncated bool

	line    []byte // of the report that is coming in
	tooLong bool   // so the rest of it is skipped
	bundles int
	size    api.Size
}

func (o *cellOutput) take(kind wire.Kind, data []byte) {
	switch kind {
	case wire.KindData:
		o.tail.Add(api.Event{Stdout: data})
		o.emit(api.CellEvent{Stdout: data})
	case wire.KindStderr:
		o.tail.Add(api.Event{Stderr: data})
		o.emit(api.CellEvent{Stderr: data})
	default:
		if o.tooLong = o.tooLong || api.Size(len(o.line)+len(data)) > api.MaxBundle; !o.tooLong {
			o.line = append(o.line, data...)
		}
		if bytes.HasSuffix(data, []byte("\n")) {
			o.truncated = o.tooLong || !o.takeReport() || o.truncated
			o.line, o.tooLong = o.line[:0], false
		}
	}
}

func (o *cellOutput) takeReport() (taken bool) {
	var r report
	if json.Unmarshal(o.line, &r) != nil {
		return false
	}
	if r.Error != nil {
		o.failure = r.Error
		return true
	}
	if o.bundles, o.size = o.bundles+1, o.size+api.Size(len(o.line)); o.bundles > api.MaxBundles || o.size > api.MaxCellResults {
		return false
	}
	if len(r.Value) > 0 {
		o.emit(api.CellEvent{Value: r.Value})
	} else if len(r.Display) > 0 {
		o.emit(api.CellEvent{Display: r.Display})
	}
	return true
}

// evidence is the last output and the exception, in which the effect of a limit may show.
func (o *cellOutput) evidence() *timeline.Tail {
	evidence := timeline.Tail{Chunks: slices.Clip(o.tail.Chunks)}
	if o.failure != nil {
		evidence.Chunks = append(evidence.Chunks, timeline.Chunk{Data: []byte(o.failure.Value)})
	}
	return &evidence
}
