package kernel

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// Package depends on Debian's newest kernel for virtual machines.
const Package = "linux-image-cloud-amd64"

// Fetch downloads that kernel's package to dir, from the machine's own apt
// sources, which check its signature.
func Fetch(ctx context.Context, dir string) (deb string, err error) {
	apt := func(argv ...string) (string, error) {
		command := exec.CommandContext(ctx, argv[0], argv[1:]...)
		command.Dir, command.Env = dir, append(os.Environ(), "LC_ALL=C")
		output, err := command.CombinedOutput()
		return strings.TrimSpace(string(output)), err
	}
	const hint = "on Debian, run 'sudo apt-get update'; elsewhere, get the package that Debian's " + Package + " depends on, and give it with --deb"
	depends, _ := apt("apt-cache", "depends", Package)
	name := regexp.MustCompile(`linux-image-\d\S+`).FindString(depends)
	if name == "" {
		return "", api.Errorf(api.Unavailable, "this machine's apt sources have no %s", Package).WithHint(hint)
	}
	output, err := apt("apt-get", "download", "-qq", name)
	debs, _ := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil || len(debs) != 1 {
		return "", api.Errorf(api.Unavailable, "cannot download %s: %.500s", name, output).WithHint(hint)
	}
	return debs[0], nil
}
