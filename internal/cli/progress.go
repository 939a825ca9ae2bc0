package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// pullProgress shows a pull: as one bar for all layers, or as a line for each.
// It shows nothing for an image that needs no download.
type pullProgress struct {
	out   io.Writer
	ref   string
	bar   bool
	width int // of the terminal, if known

	layers map[string]api.PullEvent
	drawn  string
}

func (p *pullProgress) update(event api.PullEvent) {
	if p.layers == nil {
		p.layers = map[string]api.PullEvent{}
		fmt.Fprintf(p.out, "fumehood: pulling %s\n", printable(p.ref))
	}
	before := p.layers[event.Layer]
	p.layers[event.Layer] = event
	switch {
	case p.bar:
		p.draw()
	case complete(event) && !complete(before):
		fmt.Fprintf(p.out, "  layer %s  %v\n", printable(shortDigest(event.Layer)), api.Size(event.Total))
	}
}

func (p *pullProgress) draw() {
	var done, total int64
	for _, layer := range p.layers {
		done, total = done+layer.Done, total+layer.Total
	}
	const roomForFigures = 30
	cells := min(max(cmp.Or(p.width, 80)-roomForFigures, 5), 40)
	filled := min(max(int(float64(cells)*float64(done)/float64(max(total, 1))), 0), cells)
	line := fmt.Sprintf("  [%-*s] %v of %v", cells, strings.Repeat("#", filled), api.Size(done), api.Size(total))
	if line != p.drawn {
		fmt.Fprintf(p.out, "\r%-*s", len(p.drawn), line)
		p.drawn = line
	}
}

func (p *pullProgress) finish() {
	if p.drawn != "" {
		fmt.Fprintln(p.out)
	}
}

func complete(layer api.PullEvent) bool { return layer.Total > 0 && layer.Done >= layer.Total }

func shortDigest(digest string) string {
	const length = 12
	hex := digest[strings.IndexByte(digest, ':')+1:]
	return hex[:min(len(hex), length)]
}
