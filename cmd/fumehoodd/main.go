// Command fumehoodd is Fumehood's daemon. The command line starts it when none
// answers; "fumehood serve" runs it in the foreground.
package main

import (
	"os"

	"github.com/fumehood/fumehood/internal/daemon"
)

func main() { os.Exit(daemon.Main(os.Args)) }
