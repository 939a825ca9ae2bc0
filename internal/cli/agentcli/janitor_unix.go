//go:build unix

package agentcli

import "syscall"

// apart keeps a process from the signals that are sent to its parent's group.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
