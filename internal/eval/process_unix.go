//go:build unix

package eval

import (
	"os/exec"
	"syscall"
)

// runWithChildren ends what a command has started along with it, or a script's
// agent would go on working, and spending, after its time.
func runWithChildren(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	if err := cmd.Start(); err != nil {
		return err
	}
	defer syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) //nolint:errcheck // most often none is left
	return cmd.Wait()
}
