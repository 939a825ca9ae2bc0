package apply

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/fumehood/fumehood/api"
)

// A git runs the host's git in a source, as the source's owner.
type git struct {
	program, dir, home string
	env                []string
	owner              *syscall.Credential // nil if that is the daemon's user
}

func hostGit(s *source, folder string) (git, error) {
	program, err := exec.LookPath("git")
	if err != nil {
		return git{}, api.Errorf(api.Unsupported, "git is not installed on the daemon's machine").WithHint("install it, or apply the files")
	}
	g := git{program: program, dir: filepath.Join(s.path, folder), home: os.Getenv("HOME")}
	settings := os.Getenv("XDG_CONFIG_HOME")
	if os.Geteuid() == 0 && s.uid != 0 {
		g.owner, g.home, settings = &syscall.Credential{Uid: uint32(s.uid), Gid: uint32(s.gid)}, "", ""
		if owner, err := user.LookupId(strconv.Itoa(s.uid)); err == nil {
			g.home = owner.HomeDir
		}
	}
	g.home = cmp.Or(g.home, "/nonexistent")
	// A partial clone would go to its remote for any object that a sandbox names.
	g.env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + g.home, "XDG_CONFIG_HOME=" + settings, "LC_ALL=C", "GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL="}
	return g, nil
}

// locate makes a path of git's settings absolute.
func (g git) locate(from, name string) string {
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		return filepath.Join(g.home, rest)
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(from, name)
}

func (g git) run(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	command := exec.CommandContext(ctx, g.program, args...)
	var stderr bytes.Buffer
	command.Dir, command.Env, command.Stdin, command.Stderr = g.dir, g.env, stdin, &stderr
	command.SysProcAttr = &syscall.SysProcAttr{Credential: g.owner}
	stdout, err := command.Output()
	if err != nil && stderr.Len() > 0 {
		return "", fmt.Errorf("git: %.500s", strings.TrimSpace(stderr.String()))
	} else if err != nil {
		return "", fmt.Errorf("git in %s, as its owner: %w", g.dir, err)
	}
	return strings.TrimSuffix(string(stdout), "\n"), nil
}

func (g git) output(ctx context.Context, stdin string, args ...string) (string, error) {
	return g.run(ctx, strings.NewReader(stdin), args...)
}
