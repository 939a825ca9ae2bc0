package wasm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/wasm/meter"
	"github.com/fumehood/fumehood/internal/driver/wasm/modules"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasi"
	"github.com/fumehood/fumehood/internal/guest/process"
	"github.com/fumehood/fumehood/internal/wire"
)

// exitTrapped is the code of a module that trapped, as of a program that aborted.
const exitTrapped = api.ExitSignaled + int(unix.SIGABRT)

// job is one run of a module. It is the module's [wasi.Host].
type job struct {
	machine *machine
	id      int
	name    string
	program *program
	streams *process.Streams
	denials []api.Denial // guarded by the machine's lock

	ending atomic.Pointer[ending]
	killed chan struct{} // closes once there is a signal in its ending

	// These belong to its goroutine.
	instance instance
	turn
}

// ending is what ended a job: a signal, or else the job itself.
type ending struct {
	signal   unix.Signal
	timedOut bool
}

func (j *job) kill(how ending) {
	if j.ending.CompareAndSwap(nil, &how) {
		close(j.killed)
		j.streams.Interrupt()
	}
}

// signal does what a signal does to a process that has no handler.
func (j *job) signal(number unix.Signal) error {
	switch number {
	case unix.SIGCHLD, unix.SIGCONT, unix.SIGURG, unix.SIGWINCH:
	case unix.SIGSTOP, unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU:
		return api.Errorf(api.Unsupported, "a module cannot be stopped by a signal").WithHint("pause its sandbox")
	default:
		if j.kill(ending{signal: number}); j.ending.Load().signal == 0 && number != unix.SIGKILL {
			return api.Errorf(api.Conflict, "job %d has ended", j.id)
		}
	}
	return nil
}

func (j *job) run(module *modules.Module, request *wire.Start) *wire.Exit {
	began := time.Now()
	j.since = began
	if request.Timeout > 0 {
		defer time.AfterFunc(request.Timeout, func() { j.kill(ending{unix.SIGKILL, true}) }).Stop()
	}
	err := j.execute(module, request)
	j.rest()

	exit := &wire.Exit{Duration: time.Since(began), Origin: wire.Origin{PID: j.id}}
	status, exited := errors.AsType[*sys.ExitError](err)
	switch {
	case !j.ending.CompareAndSwap(nil, &ending{}):
		how := j.ending.Load()
		exit.Code, exit.Killed, exit.TimedOut = api.ExitSignaled+int(how.signal), how.signal == unix.SIGKILL, how.timedOut
	case exited:
		exit.Code = int(status.ExitCode() & 0xff)
	case errors.Is(err, errNoMemory):
		exit.Code = api.ExitSignaled + int(unix.SIGKILL)
	case errors.Is(err, api.CannotRun):
		exit.Code, exit.Failure = api.ExitCannotRun, api.AsError(err)
	case err != nil:
		exit.Code = exitTrapped
		trace, _, _ := strings.Cut(err.Error(), "\n\nGo runtime stack trace") // the daemon's is not the module's business
		j.streams.Write(wire.KindStderr, fmt.Appendf(nil, "%.4000s\n", trace), func(func()) {})
	}
	return exit
}

func (j *job) execute(module *modules.Module, request *wire.Start) (err error) {
	m, program := j.machine, j.program
	p := &wasi.Process{
		Host: j, Args: request.Argv, Env: program.environment(request), Stdin: j.streams.Stdin,
		View: program.files(&m.view), Workdir: request.Workdir, KnowsWorkdir: module.FromGo, Descriptors: &m.driver.descriptors,
	}
	defer p.Close()
	memory := &memory{job: j}
	defer memory.Free()
	if j.instance.memory, j.instance.weight = memory, module.Weight; !memory.cover(module.Weight) {
		return errNoMemory
	}
	defer func() {
		// wazero turns a panic in a call into an error, and not one in making the instance.
		if cause := recover(); memory.refusedAtStart {
			err = errNoMemory
		} else if cause != nil {
			err = api.Errorf(api.CannotRun, "the module cannot be instantiated: %.300v", cause)
		}
	}()
	ctx := experimental.WithMemoryAllocator(p.Context(context.Background()), memory)
	if j.instance.Module, err = module.Runtime.InstantiateModule(ctx, module.Compiled, bare); err != nil {
		return api.Errorf(api.CannotRun, "the module cannot be instantiated: %.300v", err)
	}
	defer func() {
		_ = j.instance.Close(ctx) // it has only memory
		j.instance = instance{}
	}()
	if j.instance.exports(meter.Start) {
		if _, err := j.instance.call(ctx, meter.Start); err != nil {
			return err
		}
	}
	return program.enter(ctx, &j.instance, request.Argv)
}

// bare asks nothing of wazero's own WASI. With no source given, it would seed one for each instance.
var bare = wazero.NewModuleConfig().WithName("").WithStartFunctions().WithRandSource(strings.NewReader(""))

func (j *job) Killed() <-chan struct{} { return j.killed }

func (j *job) Print(stderr bool, data []byte) {
	kind := wire.KindData
	if stderr {
		kind = wire.KindStderr
	}
	j.machine.driver.printed.Add(int64(len(data)))
	j.streams.Write(kind, data, j.Wait)
}

func (j *job) Deny(denial api.Denial) {
	j.machine.mu.Lock()
	defer j.machine.mu.Unlock()
	if len(j.denials) < api.MaxDenials && denial.Target != j.program.probe && !slices.Contains(j.denials, denial) {
		j.denials = append(j.denials, denial)
	}
}
