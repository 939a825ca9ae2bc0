// Package chromium starts a Chromium that keeps to one folder, asks no questions
// and makes no request of its own.
package chromium

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// programVariable names a program to use in place of those on PATH.
const programVariable = "FUMEHOOD_BROWSER"

// Config says how to start it.
type Config struct {
	Folder    string // for all that it writes; a later start finds the profile there
	Downloads string // where its dialogs offer to save
	Env       []string
	Headless  bool
	Authority []byte // further roots to trust, as PEM
}

// Process is a running Chromium, with the two ends of its DevTools pipe.
type Process struct {
	*child.Process
	Commands, Replies *os.File
}

// Start returns at once. Commands wait in the pipe until Chromium is ready.
func Start(config Config) (*Process, error) {
	program, err := find(config.Env)
	if err != nil {
		return nil, err
	}
	if err := config.prepareFolder(); err != nil {
		return nil, err
	}
	theirCommands, commands, commandsErr := os.Pipe()
	replies, theirReplies, repliesErr := os.Pipe()
	defer theirCommands.Close()
	defer theirReplies.Close()
	p := &Process{Commands: commands, Replies: replies}
	cmd := exec.Command(program, config.flags()...)
	cmd.Dir, cmd.Env, cmd.ExtraFiles = config.Folder, config.environment(), []*os.File{theirCommands, theirReplies}
	if err = errors.Join(commandsErr, repliesErr); err == nil {
		p.Process, err = child.Start(cmd)
	}
	if err != nil {
		p.closePipe()
		return nil, err
	}
	return p, nil
}

// Stop kills what is left of it.
func (p *Process) Stop() {
	p.Process.Stop()
	p.closePipe()
}

func (p *Process) closePipe() {
	_, _ = p.Commands.Close(), p.Replies.Close()
}

func find(env []string) (string, error) {
	names := []string{"chromium", "chromium-browser", "google-chrome"}
	for _, variable := range env {
		if name, ok := strings.CutPrefix(variable, programVariable+"="); ok && name != "" {
			names = []string{name}
		}
	}
	program, err := child.Find(names...)
	if err != nil {
		return "", api.AsError(err).WithHint("install the package chromium, not as a snap, or name a program in %s", programVariable)
	}
	return program, nil
}

// environment leads each library that Chromium uses to the folder.
func (c Config) environment() []string {
	env := slices.DeleteFunc(slices.Clone(c.Env), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return strings.HasPrefix(name, "XDG_") && strings.HasSuffix(name, "_HOME") || name == "CHROME_CONFIG_HOME" || c.Headless && name == "DISPLAY"
	})
	if c.Headless {
		env = append(env, "DBUS_SESSION_BUS_ADDRESS=disabled:", "XDG_RUNTIME_DIR="+c.temporary())
	}
	return append(env, "HOME="+c.Folder, "TMPDIR="+c.temporary(), "DBUS_SYSTEM_BUS_ADDRESS=disabled:", "GSETTINGS_BACKEND=memory")
}

func (c Config) temporary() string { return filepath.Join(c.Folder, "tmp") }
func (c Config) userData() string  { return filepath.Join(c.Folder, "data") }
