package interpreter

import (
	"bufio"
	"errors"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/process"
	"github.com/fumehood/fumehood/internal/wire"
)

const exitKilled = api.ExitSignaled + int(unix.SIGKILL)

// kernel is an interpreter that runs one of the programs in kernels/. Its output
// is that of any job, so it includes what subprocesses and C code write. All else
// goes through its door.
//
// In go orders, each a verb and an argument that end in NUL bytes, which even a
// shell can read:
//
//	set NAME=VALUE, unset NAME   a change to the sandbox's variables
//	lend NAME=VALUE              a variable for the next cell alone
//	run CODE, import MODULES     a cell
//
// Out come lines: "begin" once a cell can be interrupted, "end" when the kernel is
// ready for another, and between them reports in JSON, which only the daemon reads.
// Each also starts with a newline, so one that was cut short spoils no other.
type kernel struct {
	*process.Resident
	reports *bufio.Reader
	outlet  outlet
	env     map[string]string // the sandbox's variables, as it was last told
}

// run streams a cell, but for its end.
func (k *kernel) run(stream *wire.Stream, cell *wire.Cell, env map[string]string, w *watch) *wire.CellEnd {
	end := &wire.CellEnd{NotRun: k.Exit() != nil, Dropped: k.outlet.open(stream)}
	defer k.outlet.close()

	stop := w.start(k.Resident)
	_, _ = k.Door.Write(k.orders(cell, env)) // if it has died, the next read says so
	end.Died = !k.relay(w.begin)
	stop()

	if k.Drain(); end.Died {
		end.Exit = *k.awaitDeath()
	} else {
		end.Exit = k.Account()
	}
	end.TimedOut, end.Deaf = w.timedOut, w.killed
	return end
}

// orders sends only the variables that have changed, so that a cell's own changes last.
func (k *kernel) orders(cell *wire.Cell, env map[string]string) (orders []byte) {
	order := func(verb, argument string) {
		orders = append(append(append(append(orders, verb...), 0), argument...), 0)
	}
	for name := range k.env {
		if _, kept := env[name]; !kept {
			order("unset", name)
		}
	}
	for name, value := range env {
		if before, had := k.env[name]; !had || before != value {
			order("set", name+"="+value)
		}
	}
	k.env = env
	for name, value := range cell.Lent {
		order("lend", name+"="+value)
	}
	if len(cell.Imports) > 0 {
		order("import", strings.Join(cell.Imports, " "))
	} else {
		order("run", cell.Code)
	}
	return orders
}

// relay passes on reports until the kernel is ready for a cell. It returns false
// if the door closes first.
func (k *kernel) relay(begin func()) bool {
	for midLine := false; ; {
		piece, err := k.reports.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return false
		}
		switch {
		case midLine:
			k.report(piece)
		case string(piece) == "\n":
		case string(piece) == "begin\n":
			begin()
		case string(piece) == "end\n":
			return true
		default:
			k.Drain() // what was printed before it comes before it
			k.report(piece)
		}
		midLine = err != nil
	}
}

func (k *kernel) report(piece []byte) {
	next, _ := k.reports.Peek(k.reports.Buffered())
	k.outlet.report(piece, string(next) == "\nend\n")
}

// awaitDeath is for a kernel whose door has closed. One that lives on is of no use.
func (k *kernel) awaitDeath() *wire.Exit {
	defer time.AfterFunc(time.Second, k.Kill).Stop()
	<-k.Gone
	return k.Exit()
}
