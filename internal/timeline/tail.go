package timeline

import (
	"bytes"
	"slices"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/wire"
)

// maxChunks bounds a tail whose two streams take turns byte by byte.
const maxChunks = 512

// Tail is the last [wire.Tail] bytes of a command's output.
type Tail struct {
	Start  int64   `json:"start,omitempty"` // how many bytes came before
	End    int64   `json:"end"`
	Chunks []Chunk `json:"chunks,omitempty"`
}

// Chunk is a stretch of one stream.
type Chunk struct {
	Stderr bool   `json:"stderr,omitempty"`
	Data   []byte `json:"data"`
}

// Add takes the next event of the command's stream.
func (t *Tail) Add(event api.Event) {
	data, isStderr := event.Stdout, len(event.Stderr) > 0
	if isStderr {
		data = event.Stderr
	}
	skipped := event.Dropped
	if len(data) >= wire.Tail {
		skipped, data = int64(len(data)-wire.Tail), data[len(data)-wire.Tail:]
	}
	if skipped > 0 {
		*t = Tail{Start: t.End + skipped, End: t.End + skipped}
	}
	if len(data) == 0 {
		return
	}
	if last := len(t.Chunks) - 1; last >= 0 && t.Chunks[last].Stderr == isStderr {
		t.Chunks[last].Data = append(t.Chunks[last].Data, data...)
	} else {
		t.Chunks = append(t.Chunks, Chunk{isStderr, bytes.Clone(data)})
	}
	t.End += int64(len(data))

	for t.End-t.Start > wire.Tail || len(t.Chunks) > maxChunks {
		oldest := &t.Chunks[0]
		cut := int64(len(oldest.Data))
		if len(t.Chunks) <= maxChunks {
			cut = min(cut, t.End-t.Start-wire.Tail)
		}
		if oldest.Data, t.Start = oldest.Data[cut:], t.Start+cut; len(oldest.Data) == 0 {
			t.Chunks = t.Chunks[1:]
		}
	}
}

// Replay emits what is kept from an offset on.
func (t *Tail) Replay(offset int64, emit func(api.Event) error) error {
	if offset < t.Start {
		if err := emit(api.Event{Dropped: t.Start - offset, Offset: t.Start}); err != nil {
			return err
		}
	}
	end := t.Start
	for _, chunk := range t.Chunks {
		if end += int64(len(chunk.Data)); end <= offset {
			continue
		}
		event := api.Event{Stdout: chunk.Data[max(0, int64(len(chunk.Data))-(end-offset)):], Offset: end}
		if chunk.Stderr {
			event.Stdout, event.Stderr = nil, event.Stdout
		}
		if err := emit(event); err != nil {
			return err
		}
	}
	return nil
}

// LastLine returns the end of the last line that has text.
func (t *Tail) LastLine() string {
	var text []byte
	for _, chunk := range t.Chunks {
		text = append(text, chunk.Data...)
	}
	text = bytes.TrimSpace(text)
	return string(text[max(bytes.LastIndexByte(text, '\n')+1, len(text)-500):])
}

// HasLineWith reports whether one line holds all of the given texts.
func (t *Tail) HasLineWith(texts ...string) bool {
	for _, chunk := range t.Chunks {
		for line := range bytes.Lines(chunk.Data) {
			if !slices.ContainsFunc(texts, func(text string) bool { return !bytes.Contains(line, []byte(text)) }) {
				return true
			}
		}
	}
	return false
}
