// Package wasi is WASI preview 1, as the wasm tier gives it to modules.
//
// It is not wazero's, which lets a module choose the size of its table of
// descriptors, cannot say that a disk is full, and refuses a path before
// anything could explain why.
package wasi

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	wasm "github.com/tetratelabs/wazero/api"
	"golang.org/x/sys/unix"

	"github.com/fumehood/fumehood/internal/driver/wasm/meter"
)

type call struct {
	params string // i for 32 bits, and I for 64
	do     func(*Process, args) error
}

func fails(errno unix.Errno) func(*Process, args) error {
	return func(*Process, args) error { return errno }
}

func calls() map[string]call {
	return map[string]call{
		"args_get":          {"ii", func(p *Process, a args) error { return p.putList(p.Args, a) }},
		"args_sizes_get":    {"ii", func(p *Process, a args) error { return p.putSizes(p.Args, a) }},
		"environ_get":       {"ii", func(p *Process, a args) error { return p.putList(p.Env, a) }},
		"environ_sizes_get": {"ii", func(p *Process, a args) error { return p.putSizes(p.Env, a) }},
		"clock_res_get":     {"ii", (*Process).clockResolution},
		"clock_time_get":    {"iIi", (*Process).clockTime},
		"random_get":        {"ii", (*Process).random},
		"poll_oneoff":       {"iiii", (*Process).poll},
		"sched_yield":       {"", func(*Process, args) error { return nil }},
		"proc_exit":         {"i", (*Process).exit},
		"proc_raise":        {"i", fails(unix.ENOSYS)},

		"fd_advise":             {"iIIi", onFile(func(*Process, *file, args) error { return nil })},
		"fd_allocate":           {"iII", onFile((*Process).allocate)},
		"fd_close":              {"i", onFile((*Process).close)},
		"fd_datasync":           {"i", onFile((*Process).sync)},
		"fd_sync":               {"i", onFile((*Process).sync)},
		"fd_fdstat_get":         {"ii", onFile((*Process).describe)},
		"fd_fdstat_set_flags":   {"ii", onFile((*Process).setFlags)},
		"fd_fdstat_set_rights":  {"iII", fails(unix.ENOTSUP)},
		"fd_filestat_get":       {"ii", onFile((*Process).statFile)},
		"fd_filestat_set_size":  {"iI", onFile((*Process).truncate)},
		"fd_filestat_set_times": {"iIIi", onFile((*Process).touchFile)},
		"fd_prestat_get":        {"ii", onFile((*Process).describeRoot)},
		"fd_prestat_dir_name":   {"iii", onFile((*Process).nameRoot)},
		"fd_read":               {"iiii", onFile((*Process).read)},
		"fd_pread":              {"iiiIi", onFile((*Process).readAt)},
		"fd_write":              {"iiii", onFile((*Process).write)},
		"fd_pwrite":             {"iiiIi", onFile((*Process).writeAt)},
		"fd_readdir":            {"iiiIi", onFile((*Process).list)},
		"fd_renumber":           {"ii", onFile((*Process).renumber)},
		"fd_seek":               {"iIii", onFile((*Process).seek)},
		"fd_tell":               {"ii", onFile((*Process).tell)},

		"path_open":               {"iiiiiIIii", (*Process).open},
		"path_filestat_get":       {"iiiii", (*Process).stat},
		"path_filestat_set_times": {"iiiiIIi", (*Process).touch},
		"path_readlink":           {"iiiiii", (*Process).readLink},
		"path_create_directory":   {"iii", (*Process).makeFolder},
		"path_remove_directory":   {"iii", func(p *Process, a args) error { return p.remove(a, unix.AT_REMOVEDIR) }},
		"path_unlink_file":        {"iii", func(p *Process, a args) error { return p.remove(a, 0) }},
		"path_rename":             {"iiiiii", (*Process).rename},
		"path_link":               {"iiiiiii", (*Process).link},
		"path_symlink":            {"iiiii", (*Process).symlink},

		"sock_accept":   {"iii", fails(unix.ENOTSOCK)},
		"sock_recv":     {"iiiiii", fails(unix.ENOTSOCK)},
		"sock_send":     {"iiiii", fails(unix.ENOTSOCK)},
		"sock_shutdown": {"ii", fails(unix.ENOTSOCK)},
	}
}

type processKey struct{}

// Context is that in which a module's calls reach the process.
func (p *Process) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, processKey{}, p)
}

// Provide gives a runtime all that a metered module may import.
func Provide(ctx context.Context, runtime wazero.Runtime) error {
	i32 := []wasm.ValueType{wasm.ValueTypeI32}
	system := runtime.NewHostModuleBuilder(meter.WASI)
	for name, call := range calls() {
		var params []wasm.ValueType
		for _, width := range call.params {
			params = append(params, map[rune]wasm.ValueType{'i': wasm.ValueTypeI32, 'I': wasm.ValueTypeI64}[width])
		}
		results := i32
		if strings.HasSuffix(name, "_exit") {
			results = nil
		}
		system.NewFunctionBuilder().WithGoModuleFunction(wasm.GoModuleFunc(func(ctx context.Context, module wasm.Module, stack []uint64) {
			p := ctx.Value(processKey{}).(*Process)
			p.memory = module.Memory()
			p.Host.Check()
			stack[0] = number(call.do(p, stack))
		}), params, results).Export(name)
	}
	_, systemErr := system.Instantiate(ctx)
	own := runtime.NewHostModuleBuilder(meter.HostModule)
	for name, do := range map[string]func(*Process, args){meter.Fill: (*Process).fill, meter.Copy: (*Process).move} {
		own.NewFunctionBuilder().WithGoModuleFunction(wasm.GoModuleFunc(func(ctx context.Context, module wasm.Module, stack []uint64) {
			p := ctx.Value(processKey{}).(*Process)
			p.memory = module.Memory()
			do(p, stack)
		}), slices.Repeat(i32, 3), nil).Export(name)
	}
	_, err := own.NewFunctionBuilder().WithGoFunction(wasm.GoFunc(func(ctx context.Context, stack []uint64) {
		ctx.Value(processKey{}).(*Process).Host.Check()
		stack[0] = meter.Ration
	}), nil, i32).Export(meter.Refuel).Instantiate(ctx)
	return errors.Join(systemErr, err)
}

// args are a call's. The upper half of a 32-bit one may hold anything.
type args []uint64

func (a args) u32(i int) uint32 { return uint32(a[i]) }

var (
	le       = binary.LittleEndian
	errFault = errors.New("a call was given an address outside the module's memory")
)

// at returns a part of the module's memory, or ends the module with a trap.
func (p *Process) at(address, size uint32) []byte {
	part, inside := p.memory.Read(address, size)
	if !inside {
		panic(errFault)
	}
	return part
}

func (p *Process) put32(address uint32, value int) { le.PutUint32(p.at(address, 4), uint32(value)) }

func (p *Process) put64(address uint32, value int64) { le.PutUint64(p.at(address, 8), uint64(value)) }
