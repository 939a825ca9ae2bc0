//go:build !unix

package eval

import "os/exec"

// runWithChildren can end only the command itself here.
func runWithChildren(cmd *exec.Cmd) error { return cmd.Run() }
