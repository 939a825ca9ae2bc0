package wasm

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	quickjs "github.com/aperturerobotics/go-quickjs-wasi-reactor"
	"github.com/tetratelabs/wazero/sys"
)

// enterQuickJS does what qjs's main function would, which this build lacks.
func enterQuickJS(ctx context.Context, instance *instance, argv []string) (err error) {
	call := func(name string, args ...uint64) uint64 {
		var results []uint64
		if err == nil {
			results, err = instance.call(ctx, name, args...)
		}
		if len(results) == 0 {
			return 0
		}
		return uint64(uint32(results[0]))
	}
	store := func(data []byte) uint64 {
		address := call(quickjs.ExportMalloc, uint64(len(data)))
		if err == nil && (address == 0 || !instance.Memory().Write(uint32(address), data)) {
			err = errors.New("the arguments do not fit the module's memory")
		}
		return address
	}

	call("_initialize")
	var pointers []byte
	for _, arg := range argv {
		pointers = binary.LittleEndian.AppendUint32(pointers, uint32(store([]byte(arg+"\x00"))))
	}
	code := uint32(0)
	if call(quickjs.ExportQJSInitArgv, uint64(len(argv)), store(append(pointers, 0, 0, 0, 0))) != 0 {
		code = 1 // it has said why, and freed its context
		call("qjs_init")
	}
	js := call(quickjs.ExportQJSGetContext)
	if call(quickjs.ExportJSStdLoop, js) != 0 {
		call(quickjs.ExportJSStdDumpError, js)
		code = 1
	}
	// Only the C library's exit writes out what its files have buffered.
	exit := fmt.Sprintf("import { exit } from 'qjs:std'; exit(%d)", code)
	call(quickjs.ExportJSEval, js, store([]byte(exit+"\x00")), uint64(len(exit)), store([]byte("<exit>\x00")), quickjs.JSEvalTypeModule)
	return cmp.Or[error](err, sys.NewExitError(code))
}
