package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// maxOutputLine is where a line of a step's output is broken.
const maxOutputLine = 4 << 10

// buildProgress shows a build on stderr: a line for each step, and its output.
// Output that was not asked for, as that of a built-in image, takes one changing
// line of a terminal, and is otherwise left out.
type buildProgress struct {
	*app
	verbose    bool
	onTerminal bool

	builtin string // that the latest step is of
	partial []byte // a line of output that has not ended
	status  bool   // the cursor is on the changing line
}

func (a *app) newBuildProgress(verbose bool) *buildProgress {
	_, onTerminal := terminalOf(a.stderr)
	return &buildProgress{app: a, verbose: verbose, onTerminal: onTerminal}
}

func (p *buildProgress) update(event api.BuildEvent) {
	if len(event.Output) > 0 {
		p.write(event.Output)
		return
	}
	p.finish()
	p.reportDenials(event.Denials)
	if event.Note != "" {
		p.notef("%s", event.Note)
	}
	if event.Step != nil {
		p.begin(event.Step)
	}
}

func (p *buildProgress) begin(step *api.BuildStep) {
	if step.Of != "" && step.Of != p.builtin {
		p.notef("building the image %s, which takes a few minutes once", step.Of)
	}
	p.builtin = step.Of
	place, remark := step.Of, ""
	if step.Total > 0 {
		place = strings.TrimSpace(fmt.Sprintf("%s %d/%d", step.Of, step.Number, step.Total))
	}
	if step.Cached {
		remark = " (cached)"
	}
	fmt.Fprintln(p.stderr, printable("["+place+"] "+clipped(step.Text)+remark))
}

func (p *buildProgress) write(output []byte) {
	for piece := range bytes.Lines(output) {
		if p.partial = append(p.partial, piece...); bytes.HasSuffix(piece, []byte("\n")) || len(p.partial) >= maxOutputLine {
			p.endLine()
		}
	}
}

// endLine shows of a line that redraws itself, as a progress bar does, its last state.
func (p *buildProgress) endLine() {
	line := strings.TrimRight(string(p.partial), "\r\n")
	line = "  " + indented(line[strings.LastIndexByte(line, '\r')+1:], "")
	p.partial = p.partial[:0]
	switch {
	case p.verbose && p.builtin == "":
		fmt.Fprintln(p.stderr, line)
	case p.onTerminal:
		fmt.Fprintf(p.stderr, "\r\x1b[K%.*s", int(cmp.Or(p.terminalSize().Cols, 80))-1, line)
		p.status = true
	}
}

// finish leaves the cursor at the start of an empty line.
func (p *buildProgress) finish() {
	if len(p.partial) > 0 {
		p.endLine()
	}
	if p.status {
		fmt.Fprint(p.stderr, "\r\x1b[K")
		p.status = false
	}
}
