// Package wasmtest builds the modules that tests and benchmarks run.
package wasmtest

import (
	"bytes"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
)

var (
	//go:embed testdata/probe.c
	probeC string
	//go:embed testdata/probe/main.go
	probeGo []byte
)

// The probe, in each language. See testdata/probe.c.
var (
	ProbeC  = sync.OnceValues(func() ([]byte, error) { return FromC(probeC) })
	ProbeGo = sync.OnceValues(func() ([]byte, error) {
		return build("main.go", probeGo, "go", "build", "-trimpath", "-ldflags=-s", "-o", "module.wasm", "main.go")
	})
)

// Compiler is the path of fumehood-wasm under "make test".
func Compiler() string { return filepath.Join(os.Getenv("FUMEHOOD_TEST_BIN"), "fumehood-wasm") }

// FromC builds a program with clang.
func FromC(source string, flags ...string) ([]byte, error) {
	return build("main.c", []byte(source), "clang", append([]string{"--target=wasm32-wasi", "-O2", "-o", "module.wasm", "main.c"}, flags...)...)
}

func build(name string, source []byte, compiler string, args ...string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "fumehood-module-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	if err := os.WriteFile(filepath.Join(dir, name), source, 0o600); err != nil {
		return nil, err
	}
	command := exec.Command(compiler, args...)
	command.Dir, command.Env = dir, append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm", "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w: %s", compiler, err, bytes.TrimSpace(output))
	}
	return os.ReadFile(filepath.Join(dir, "module.wasm"))
}
