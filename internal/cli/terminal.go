package cli

import (
	"context"
	"fmt"
	"os"

	"golang.org/x/term"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// terminalOf returns the descriptor of a standard stream that is a terminal.
func terminalOf(stream any) (fd int, ok bool) {
	file, ok := stream.(*os.File)
	if !ok {
		return 0, false
	}
	fd = int(file.Fd())
	return fd, term.IsTerminal(fd)
}

// terminalSize is that of the local terminal, or zero if there is none.
func (a *app) terminalSize() api.TerminalSize {
	for _, stream := range []any{a.stdout, a.stderr, a.stdin} {
		if fd, ok := terminalOf(stream); ok {
			if cols, rows, err := term.GetSize(fd); err == nil {
				return api.TerminalSize{Rows: uint16(rows), Cols: uint16(cols)}
			}
		}
	}
	return api.TerminalSize{}
}

// rawMode makes the local terminal, if there is one, pass every key as it is typed.
func (a *app) rawMode() (restore func(), err error) {
	fd, ok := terminalOf(a.stdin)
	if !ok {
		return func() {}, nil
	}
	before, err := term.MakeRaw(fd)
	if err != nil {
		return nil, fmt.Errorf("put the terminal in raw mode: %w", err)
	}
	return func() { _ = term.Restore(fd, before) }, nil // it fails only on a terminal that is gone
}

// relayResizes keeps the job's terminal as large as the local one, until ctx ends.
func (a *app) relayResizes(ctx context.Context, job client.Job) {
	resizes := make(chan os.Signal, 1)
	notifyResizes(resizes)
	go func() {
		for range untilDone(ctx, resizes) {
			a.fitTerminal(ctx, job)
		}
	}()
}

func (a *app) fitTerminal(ctx context.Context, job client.Job) {
	if size := a.terminalSize(); size != (api.TerminalSize{}) {
		_ = job.Resize(ctx, size) // a wrong size is no reason to end a session
	}
}
