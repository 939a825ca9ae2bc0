// Command fumehood runs commands in sandboxes, through a local or remote daemon.
package main

import (
	"os"

	"github.com/fumehood/fumehood/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
