// Command fumehood-desktop runs the screen and the browser of a sandbox that uses
// them. Fumehood starts it; it is not for running by hand.
package main

import (
	"fmt"
	"os"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/fdpass"
	"github.com/fumehood/fumehood/internal/guest/workstation"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == "--version" {
		fmt.Println("fumehood-desktop", api.Version)
		return
	}
	if err := workstation.Serve(fdpass.Polled(0)); err != nil {
		fmt.Fprintln(os.Stderr, "fumehood-desktop:", err)
		os.Exit(api.ExitCannotRun)
	}
}
