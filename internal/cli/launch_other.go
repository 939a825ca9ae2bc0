//go:build !linux

package cli

import (
	"context"
	"os"
	"os/exec"
	"os/signal"

	"github.com/fumehood/fumehood/api"
)

func needsLinux() error {
	return api.Errorf(api.Unsupported, "the daemon runs only on Linux").
		WithHint("run 'fumehood serve --listen ADDR' there, and set FUMEHOOD_URL and FUMEHOOD_TOKEN here")
}

func daemonProgram() (string, error)    { return "", needsLinux() }
func becomeDaemon([]string) error       { return needsLinux() }
func startDaemon(context.Context) error { return needsLinux() }
func daemonLingers(int) bool            { return false }

// become runs another of Fumehood's programs, and exits as that does.
func become(name string, args []string) error {
	program, err := findProgram(name)
	if err != nil {
		return err
	}
	signal.Notify(make(chan os.Signal, 1), os.Interrupt) // the terminal sends it to both
	cmd := exec.Command(program, args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	os.Exit(cmd.ProcessState.ExitCode())
	return nil
}
