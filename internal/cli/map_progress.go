package cli

import (
	"cmp"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/mapper"
)

// tally counts the rows of a batch.
type tally struct {
	Rows                int `json:"rows"`
	OK                  int `json:"ok"`
	CommandFailures     int `json:"command_failures"`
	EnvironmentFailures int `json:"environment_failures"`
	Left                int `json:"left"`
	Resumed             int `json:"resumed"` // had finished before, and count above too
}

func (t *tally) count(ok bool, failure mapper.Culprit) {
	switch t.Left--; {
	case ok:
		t.OK++
	case failure == mapper.OfCommand:
		t.CommandFailures++
	default:
		t.EnvironmentFailures++
	}
}

func (t tally) String() string {
	texts := []string{fmt.Sprintf("%d of %d rows ok", t.OK, t.Rows)}
	for _, part := range []struct {
		count int
		what  string
	}{{t.CommandFailures, "failed by the command"}, {t.EnvironmentFailures, "failed by the environment"}, {t.Left, "left"}, {t.Resumed, "had finished before"}} {
		if part.count > 0 {
			texts = append(texts, fmt.Sprintf("%d %s", part.count, part.what))
		}
	}
	return strings.Join(texts, ", ")
}

func (t tally) exit() error {
	switch {
	case t.EnvironmentFailures > 0:
		return exitCode(api.ExitFailed)
	case t.CommandFailures > 0:
		return exitCode(1)
	}
	return nil
}

// mapProgress shows a batch on stderr: its failures, and below them a bar.
type mapProgress struct {
	app   *app
	began time.Time

	mu    sync.Mutex
	tally tally
	bar   *countBar
}

func (a *app) newMapProgress(rows []mapper.Row, finished map[string]mapper.Finished) *mapProgress {
	p := &mapProgress{app: a, began: time.Now(), tally: tally{Rows: len(rows), Left: len(rows)}, bar: a.newCountBar()}
	for _, row := range rows {
		if earlier, done := finished[row.ID]; done {
			p.tally.count(earlier.OK, mapper.OfCommand)
			p.tally.Resumed++
		}
	}
	p.draw()
	return p
}

// add has record keep a result while the bar is away, as both may be on one terminal.
func (p *mapProgress) add(result *mapper.Result, record func(*mapper.Result) error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bar.clear()
	if err := record(result); err != nil {
		return err
	}
	if p.tally.count(result.OK, result.Failure); !result.OK {
		p.app.notef("row %s: the %s failed: %s", result.ID, result.Failure, whyFailed(result))
	}
	p.draw()
	return nil
}

func whyFailed(result *mapper.Result) string {
	switch {
	case result.Result == nil || result.ExitCode == 0:
		return result.Error.Message
	case result.TimedOut:
		return "it timed out after " + took(result.DurationMS)
	case len(result.Denials) > 0:
		return fmt.Sprintf("exit code %d, with %s %s denied", result.ExitCode, result.Denials[0].Kind, result.Denials[0].Target)
	}
	complaint := strings.TrimSpace(result.Stderr)
	return strings.TrimSuffix(fmt.Sprintf("exit code %d: %s", result.ExitCode, clipped(complaint[strings.LastIndexByte(complaint, '\n')+1:])), ": ")
}

func (p *mapProgress) retrying(row string, failure error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.bar.clear()
	p.app.notef("row %s: trying again, as the environment failed: %v", row, failure)
	p.draw()
}

func (p *mapProgress) draw() {
	t := p.tally
	var notes []string
	if failed := t.CommandFailures + t.EnvironmentFailures; failed > 0 {
		notes = append(notes, fmt.Sprintf("%d failed", failed))
	}
	if ran := t.Rows - t.Left - t.Resumed; ran > 0 {
		notes = append(notes, roughly(time.Since(p.began)/time.Duration(ran)*time.Duration(t.Left))+" to go")
	}
	p.bar.draw(t.Rows-t.Left, t.Rows, strings.Join(notes, ", "))
}

func (p *mapProgress) finish() tally {
	p.bar.clear()
	p.app.notef("%v, in %s", p.tally, took(time.Since(p.began).Seconds()*1000))
	return p.tally
}

// countBar shows how many of some things are done. In a log it is a line now and then.
type countBar struct {
	app        *app
	onTerminal bool
	drawn      int // characters
	logged     time.Time
}

func (a *app) newCountBar() *countBar {
	_, onTerminal := terminalOf(a.stderr)
	return &countBar{app: a, onTerminal: onTerminal, logged: time.Now()}
}

func (b *countBar) draw(done, total int, note string) {
	const logInterval, roomForText = 10 * time.Second, 50
	text := strings.TrimSuffix(fmt.Sprintf("%d/%d, %s", done, total, note), ", ")
	if b.onTerminal {
		width := cmp.Or(int(b.app.terminalSize().Cols), 80)
		cells := min(max(width-roomForText, 5), 40)
		line := fmt.Sprintf("[%-*s] %s", cells, strings.Repeat("#", cells*done/max(total, 1)), text)
		line = line[:min(len(line), width-1)] // one that wraps cannot be drawn over
		fmt.Fprintf(b.app.stderr, "\r%-*s", b.drawn, line)
		b.drawn = len(line)
	} else if time.Since(b.logged) >= logInterval {
		b.app.notef("%s", text)
		b.logged = time.Now()
	}
}

func (b *countBar) clear() {
	if b.drawn > 0 {
		fmt.Fprintf(b.app.stderr, "\r%*s\r", b.drawn, "")
		b.drawn = 0
	}
}
