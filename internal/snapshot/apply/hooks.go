package apply

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/diff"
)

// executedByGit returns the folded paths in a source that the host's git, run in one
// of its folders, would take hooks or settings from.
func executedByGit(ctx context.Context, s *source, folder string) ([]string, error) {
	git, err := hostGit(s, folder)
	if errors.Is(err, api.Unsupported) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// These questions run nothing, so they may be asked of anyone's repository.
	ask := func(args ...string) (string, error) {
		return git.output(ctx, "", append([]string{"-c", "safe.directory=*"}, args...)...)
	}
	list := []string{"config", "--list", "--show-origin", "-z"}
	settings, err := ask(list...)
	if errors.Is(err, fs.ErrPermission) { // the owner cannot reach the folder
		git.owner = nil
		settings, err = ask(list...)
	}
	if err != nil {
		return nil, api.Errorf(api.Conflict, "cannot tell where git keeps the hooks of %s: %v", git.dir, err)
	}
	// Outside a repository these fail, and the user's own settings still count.
	top, hooks := git.dir, []string{filepath.Join(git.dir, ".git/hooks")}
	if found, err := ask("rev-parse", "--show-toplevel"); err == nil {
		top = found
	}
	if found, err := ask("rev-parse", "--git-common-dir"); err == nil {
		hooks = append(hooks, git.locate(git.dir, found+"/hooks"))
	}
	var paths []string
	for fields := strings.Split(settings, "\x00"); len(fields) >= 2; fields = fields[2:] {
		origin, isFile := strings.CutPrefix(fields[0], "file:")
		key, value, _ := strings.Cut(fields[1], "\n")
		if !isFile || value == "" {
			continue
		}
		origin = git.locate(top, origin)
		switch paths = append(paths, origin); {
		case key == "core.hookspath":
			if hooks = append(hooks, git.locate(top, value)); filepath.Base(value) == "_" {
				hooks = append(hooks, git.locate(top, value+"/..")) // Husky's stubs run what is beside them
			}
		case key == "core.fsmonitor" && strings.Contains(value, "/"):
			paths = append(paths, git.locate(top, value))
		case key == "include.path" || (strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path")):
			paths = append(paths, git.locate(filepath.Dir(origin), value))
		}
	}
	for _, dir := range hooks {
		paths = append(paths, dir)
		entries, _ := os.ReadDir(dir) // there may be none
		for _, entry := range entries {
			if entry.Type() == fs.ModeSymlink {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return within(s.path, paths), nil
}

// within returns those of some paths, and of what links make of them, that are in a folder.
func within(folder string, paths []string) (folded []string) {
	const maxLinks = 40
	seen := map[string]bool{}
	for _, name := range paths {
		for range maxLinks {
			if seen[name] {
				break
			}
			seen[name] = true
			if relative, ok := diff.Beneath(folder, name); ok {
				folded = append(folded, fold(relative))
			}
			name = throughFirstLink(name)
		}
	}
	return folded
}

// throughFirstLink resolves one link of an absolute path, even if it leads to nothing yet.
func throughFirstLink(name string) string {
	reached := "/"
	for rest := name[1:]; rest != ""; {
		var part string
		part, rest, _ = strings.Cut(rest, "/")
		if target, err := os.Readlink(filepath.Join(reached, part)); err == nil && filepath.IsAbs(target) {
			return filepath.Join(target, rest)
		} else if err == nil {
			return filepath.Join(reached, target, rest)
		}
		reached = filepath.Join(reached, part)
	}
	return name
}
