package wasm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	quickjs "github.com/aperturerobotics/go-quickjs-wasi-reactor"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/wasm/meter"
	"github.com/fumehood/fumehood/internal/driver/wasm/modules"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasi"
	"github.com/fumehood/fumehood/internal/wire"
)

const (
	// builtInTenant has the modules of the programs. No token can name it.
	builtInTenant = "(built-in)"
	// pythonPrefix is where Python finds its library.
	pythonPrefix = "/usr/local"
	// trueModule exports a _start that does nothing.
	trueModule = meter.Magic + "\x01\x04\x01\x60\x00\x00" + "\x03\x02\x01\x00" + "\x07\x0a\x01\x06_start\x00\x00" + "\x0a\x04\x01\x02\x00\x0b"
)

// program is how a module is run.
type program struct {
	enter func(ctx context.Context, instance *instance, argv []string) error
	env   []string // unless the command sets them
	// probe is a path that it tries to open at every start, which is worth no denial.
	probe string

	// Of one that is built in, which is compiled when it is first run.
	open    func(*program) (io.ReadCloser, error)
	mu      sync.Mutex
	digest  string
	library *wasi.View
}

var uploaded = &program{enter: enterCommand}

func (d *Driver) builtIn() map[string]*program {
	embedded := func(module []byte) func(*program) (io.ReadCloser, error) {
		return func(*program) (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(module)), nil }
	}
	programs := map[string]*program{
		"true": {enter: enterCommand, open: embedded([]byte(trueModule))},
		"qjs":  {enter: enterQuickJS, open: embedded(quickjs.QuickJSWASM)},
	}
	if d.Python != "" {
		python := &program{enter: enterCommand, open: d.openPython, probe: "/pybuilddir.txt", env: []string{"PYTHONHOME=" + pythonPrefix, "PYTHONUTF8=1"}}
		programs["python"], programs["python3"] = python, python
	}
	return programs
}

const pythonHint = "the operator builds one with scripts/wasi-python.sh DIR, and starts the daemon with --wasm-python DIR or FUMEHOOD_WASM_PYTHON"

func (d *Driver) openPython(p *program) (io.ReadCloser, error) {
	library, err := filepath.EvalSymlinks(filepath.Join(d.Python, "lib"))
	if err == nil && p.library == nil {
		view := new(wasi.View)
		if err = view.Mount(api.Mount{Source: library, Target: pythonPrefix + "/lib", Mode: api.ReadOnly}); err != nil {
			view.Close()
		} else {
			p.library = view
		}
	}
	var module *os.File
	if err == nil {
		module, err = os.Open(filepath.Join(d.Python, "python.wasm"))
	}
	if err != nil {
		return nil, api.Errorf(api.CannotRun, "the daemon's Python is not a folder with python.wasm and lib: %v", err).WithHint(pythonHint)
	}
	return module, nil
}

// load finds what a command names. The module is the caller's until it calls release.
func (d *Driver) load(tenant string, request *wire.Start) (_ *program, _ *modules.Module, release func(), err error) {
	if request.Module != "" {
		module, release, err := d.Modules.Load(tenant, request.Module)
		return uploaded, module, release, err
	}
	name := request.Argv[0]
	p := d.programs[name]
	switch {
	case p == nil && (name == "python" || name == "python3"):
		return nil, nil, nil, api.Errorf(api.CommandNotFound, "this daemon has no Python for the wasm tier").WithHint(pythonHint)
	case p == nil:
		return nil, nil, nil, api.Errorf(api.CommandNotFound, "%.80q is not a program of the wasm tier", name).
			WithHint("name a FILE.wasm on the client's machine or one of %s, or use --tier native", strings.Join(d.features.Programs, ", "))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.digest != "" {
		if module, release, err := d.Modules.Load(builtInTenant, p.digest); !errors.Is(err, api.NotFound) {
			return p, module, release, err
		}
	}
	content, err := p.open(p)
	if err != nil {
		return nil, nil, nil, err
	}
	defer content.Close()
	// It is for all who come later, so this caller's leaving does not end it.
	added, err := d.Modules.Add(context.Background(), builtInTenant, content)
	if err != nil {
		return nil, nil, nil, err
	}
	p.digest = added.Digest
	module, release, err := d.Modules.Load(builtInTenant, p.digest)
	return p, module, release, err
}

// environment adds PWD, from which Go's runtime takes its working directory.
func (p *program) environment(request *wire.Start) []string {
	env := request.Env
	for _, variable := range append([]string{"PWD=" + request.Workdir}, p.env...) {
		name, _, _ := strings.Cut(variable, "=")
		if !slices.ContainsFunc(env, func(own string) bool { return strings.HasPrefix(own, name+"=") }) {
			env = append(env, variable)
		}
	}
	return env
}

func (p *program) files(sandbox *wasi.View) *wasi.View {
	if p.library == nil {
		return sandbox
	}
	return sandbox.With(p.library)
}

func enterCommand(ctx context.Context, instance *instance, argv []string) error {
	if !instance.exports("_start") {
		return api.Errorf(api.CannotRun, "%.80q exports no _start", argv[0]).WithHint("build it as a command with a main function, and not as a library")
	}
	_, err := instance.call(ctx, "_start")
	return err
}
