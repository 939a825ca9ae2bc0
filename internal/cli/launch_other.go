//go:build !linux

package cli

import (
	"context"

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
