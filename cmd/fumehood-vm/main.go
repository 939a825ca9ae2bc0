// Command fumehood-vm is both ends of a microVM: its monitor on the host, and its
// first process. Fumehood starts it; it is not for running by hand.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/microvm/inner"
	"github.com/fumehood/fumehood/internal/driver/microvm/link"
	"github.com/fumehood/fumehood/internal/driver/microvm/monitor"
)

func main() {
	var err error
	// As any other process than the first, these modes would restart the host.
	switch mode, first := strings.Join(os.Args[1:], " "), os.Getpid() == 1; {
	case mode == link.MonitorMode && first:
		err = monitor.Main()
	case mode == link.InitMode && first:
		inner.End(inner.Main())
	case mode == link.ProbeMode && first:
		inner.End(link.Alive)
	case mode == "--version":
		fmt.Println("fumehood-vm", api.Version)
	default:
		err = fmt.Errorf("this program runs microVMs; use %q", "fumehood")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(api.ExitCannotRun)
	}
}
