// Command fumehood-wasm compiles one WebAssembly module for the daemon, which starts it.
package main

import (
	"fmt"
	"os"

	"github.com/fumehood/fumehood/internal/driver/wasm/modules"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "fumehood-wasm is run by fumehoodd; to run a module: fumehood run --tier wasm -- FILE.wasm")
		os.Exit(2)
	}
	if err := modules.CompilerMain(os.Args[1]); err != nil {
		fmt.Fprintf(os.Stderr, "%.1000v\n", err) // it may quote a name of any length
		os.Exit(1)
	}
}
