package wasmtest

import _ "unsafe" // for go:linkname

// wazero keeps machine code under its own version, which it cannot find out in a
// test's program. Without this, a test would compile each module a second time.
//
//go:linkname wazeroVersion github.com/tetratelabs/wazero/internal/version.version
var wazeroVersion string

func init() { wazeroVersion = "v1.12.0" }
