// Package child runs the programs that the desktop and the browser are made of,
// and can say why one ended.
package child

import (
	"cmp"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// lastWordsWait is how long the output of an ended process may take to arrive. It
// only runs out when a grandchild holds the pipe.
const lastWordsWait = 100 * time.Millisecond

// Process is a started program, and the leader of a process group.
type Process struct {
	cmd     *exec.Cmd
	output  tail
	done    chan struct{}
	drained chan struct{}
}

// Start starts cmd, which is killed if this program ends first. It keeps the end
// of whichever output streams cmd leaves unset.
func Start(cmd *exec.Cmd) (*Process, error) {
	// With a pipe of os/exec's making, Wait would wait for all who inherit it.
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer writer.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = writer
	}
	if cmd.Stderr == nil {
		cmd.Stderr = writer
	}
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pdeathsig = true, syscall.SIGKILL
	if err := cmd.Start(); err != nil {
		reader.Close()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{}), drained: make(chan struct{})}
	go func() {
		defer close(p.drained)
		defer reader.Close()
		_, _ = io.Copy(&p.output, reader)
	}()
	go func() {
		defer close(p.done)
		_ = cmd.Wait() // Cause reads the result from ProcessState
	}()
	return p, nil
}

// PID returns the id of the process and of its group.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Done is closed when the process has ended. Its children may live on.
func (p *Process) Done() <-chan struct{} { return p.done }

// Succeeded reports whether the process has exited with 0.
func (p *Process) Succeeded() bool {
	return p.ended() && p.cmd.ProcessState != nil && p.cmd.ProcessState.Success()
}

// Cause says how the process ended and what it wrote last, such as
// "exit status 1; cannot open display". It is empty while the process runs.
func (p *Process) Cause() string {
	if !p.ended() {
		return ""
	}
	select {
	case <-p.drained:
	case <-time.After(lastWordsWait):
	}
	cause := p.cmd.ProcessState.String()
	if line := p.output.lastLine(); line != "" {
		cause += "; " + line
	}
	return cause
}

// Stop kills the process group and waits for its leader.
func (p *Process) Stop() {
	// The kernel keeps a group's id while it has members. So if a process has that
	// id after the leader's end, the group is a stranger's.
	if p.ended() && syscall.Kill(p.PID(), 0) == nil {
		return
	}
	_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	_ = p.cmd.Process.Kill() // it may have left the group
	<-p.done
}

func (p *Process) ended() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
