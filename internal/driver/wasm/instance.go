package wasm

import (
	"context"
	"errors"
	"reflect"

	wasm "github.com/tetratelabs/wazero/api"
)

// maxStack bounds a module's call stack, which is on the daemon's heap. wazero's
// own bound is several times this, and cannot be set.
const maxStack = 16 << 20

var errStackOverflow = errors.New("stack overflow")

// instance is a module that is ready to be called.
type instance struct {
	wasm.Module
	// stack is that of the call under way. wazero does not export it, so a test
	// sees that it is still found.
	stack  reflect.Value
	memory *memory
	weight int64 // but for those two
}

func (i *instance) exports(name string) bool { return i.ExportedFunction(name) != nil }

func (i *instance) call(ctx context.Context, name string, args ...uint64) ([]uint64, error) {
	function := i.ExportedFunction(name)
	i.stack = reflect.ValueOf(function).Elem().FieldByName("stack")
	return function.Call(ctx, args...)
}

// checkStack is for within a call.
func (i *instance) checkStack() {
	if i.stack.Kind() == reflect.Slice && (i.stack.Len() > maxStack || !i.memory.cover(i.weight+int64(i.stack.Len()))) {
		panic(errStackOverflow)
	}
}
