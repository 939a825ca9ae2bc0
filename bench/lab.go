package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// lab is a daemon with the default settings, a mock for it to reach, and a
// folder for the peers.
type lab struct {
	ctx    context.Context
	dir    string
	client *client.Client
	mock   *mock
}

func openLab(ctx context.Context) (*lab, error) {
	if os.Geteuid() != 0 {
		return nil, errors.New("runc and the memory figures need root")
	}
	dir, err := os.MkdirTemp("", "fumehood-bench-")
	if err != nil {
		return nil, err
	}
	l := &lab{ctx: ctx, dir: dir}
	// runc reaches its root as an unprivileged user.
	err = errors.Join(os.Chmod(dir, 0o755), os.Setenv("FUMEHOOD_HOME", dir+"/home"), os.Unsetenv("FUMEHOOD_URL"),
		os.Setenv("SSL_CERT_FILE", l.certificate()), l.copyProgram(), l.command("ip", "link", "set", "lo", "up")())
	if err == nil {
		l.mock, err = startMock(l.certificate())
	}
	if err == nil {
		l.client, err = client.FromEnv()
	}
	if err == nil {
		err = l.command("fumehood", "run", "--", "true")() // starts the daemon and prepares the image
	}
	if err != nil {
		return nil, errors.Join(err, l.close())
	}
	return l, nil
}

func (l *lab) certificate() string { return l.dir + "/mock.pem" }
func (l *lab) program() string     { return l.dir + "/bench" }

// copyProgram puts this program where a sandbox can be given it.
func (l *lab) copyProgram() error {
	self, err := os.ReadFile("/proc/self/exe")
	if err != nil {
		return err
	}
	return os.WriteFile(l.program(), self, 0o755)
}

func (l *lab) close() error {
	if l.mock != nil {
		defer l.mock.close()
	}
	l.ctx = context.WithoutCancel(l.ctx)
	return errors.Join(l.removeAll(), l.command("fumehood", "daemon", "stop")(), os.RemoveAll(l.dir))
}

func (l *lab) removeAll() error {
	if l.client == nil {
		return nil
	}
	boxes, err := l.client.List(l.ctx)
	for _, box := range boxes {
		err = errors.Join(err, l.client.Box(box.ID).Remove(l.ctx))
	}
	return err
}

// command returns work that runs a program, with the least around it.
func (l *lab) command(name string, args ...string) func() error {
	path, lookErr := exec.LookPath(name)
	return func() error {
		if lookErr != nil {
			return lookErr
		}
		process, err := os.StartProcess(path, append([]string{name}, args...), &os.ProcAttr{Files: []*os.File{null, null, os.Stderr}})
		if err != nil {
			return err
		}
		state, err := process.Wait()
		if err == nil && !state.Success() {
			err = fmt.Errorf("%s %v: %s", name, args, state)
		}
		return err
	}
}

var null, _ = os.OpenFile(os.DevNull, os.O_RDWR, 0)

// createAndRun makes a sandbox and runs true in it.
func (l *lab) createAndRun(spec api.Spec) (client.Box, error) {
	created, err := l.client.Create(l.ctx, spec)
	if err != nil {
		return client.Box{}, err
	}
	if len(created.Warnings) > 0 {
		return client.Box{}, fmt.Errorf("a default protection is off: %v", created.Warnings)
	}
	box := l.client.Box(created.ID)
	return box, l.runTrue(box)
}

func (l *lab) runTrue(box client.Box) error {
	result, err := box.Exec(l.ctx, api.Command{Argv: []string{"true"}})
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("true ended as %+v", result)
	}
	return err
}
