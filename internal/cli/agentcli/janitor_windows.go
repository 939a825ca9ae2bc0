package agentcli

import "syscall"

// apart keeps a process from the Ctrl-C that is sent to its parent's group.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
