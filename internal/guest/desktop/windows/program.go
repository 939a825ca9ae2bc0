package windows

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/guest/child"
)

// maxGenerations bounds a walk up the processes, which change during it.
const maxGenerations = 32

func start(argv, env []string, dir string) (*child.Process, error) {
	if len(argv) == 0 {
		return nil, api.Errorf(api.Invalid, "no program to launch was given")
	}
	path, found := search(argv[0], env, dir)
	if !found {
		missing := api.Errorf(api.CommandNotFound, "%s: command not found", argv[0])
		if strings.ContainsAny(argv[0], " |&;<>") {
			return nil, missing.WithHint("no shell reads the command; for one, launch: sh -c '...'")
		}
		return nil, missing
	}
	process, err := child.Start(&exec.Cmd{Path: path, Args: argv, Env: env, Dir: dir})
	if err != nil {
		return nil, api.Errorf(api.CannotRun, "%s did not start: %v", argv[0], err)
	}
	return process, nil
}

// search finds a program as a shell with env would. exec.LookPath knows only our
// own PATH and folder.
func search(program string, env []string, dir string) (path string, found bool) {
	locate := func(path string) string {
		if filepath.IsAbs(path) {
			return path
		}
		absolute, _ := filepath.Abs(filepath.Join(dir, path))
		return absolute
	}
	if strings.Contains(program, "/") {
		_, err := os.Stat(locate(program))
		return locate(program), err == nil
	}
	var folders string
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			folders = value
		}
	}
	for _, folder := range filepath.SplitList(folders) {
		if path, err := exec.LookPath(locate(filepath.Join(folder, program))); err == nil {
			return path, true
		}
	}
	return "", false
}

// descends reports whether a process, or one of its ancestors, is in leader's group.
func descends(pid, leader int) bool {
	for range maxGenerations {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return false
		}
		var state string
		var group int
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
		if _, err := fmt.Sscan(string(afterName), &state, &pid, &group); err != nil || group == leader {
			return err == nil
		}
	}
	return false
}

// namesake reports whether a window's class and a program share their name, as
// "Chromium" and chromium-browser do.
func namesake(class, program string) bool {
	names := []string{strings.ToLower(class), strings.ToLower(filepath.Base(program))}
	slices.Sort(names)
	return len(names[0]) > 2 && strings.HasPrefix(names[1], names[0])
}
