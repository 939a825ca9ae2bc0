package child

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// maxWrapperSize is how much of a script is searched for the snap that it starts.
const maxWrapperSize = 16 << 10

// Find returns the path of the first of the names that is on PATH and can run in a
// sandbox. A snap cannot: it needs snapd and mounts of its own. The error is
// [api.Unsupported], and the caller, who knows the package, adds the hint.
func Find(names ...string) (string, error) {
	failure := api.Errorf(api.Unsupported, "the sandbox's image has no %s", names[0])
	for _, name := range names {
		path, err := exec.LookPath(name)
		if err != nil {
			continue
		}
		if !isSnap(path) {
			return path, nil
		}
		failure = api.Errorf(api.Unsupported, "%s is a snap, which cannot run in a sandbox", path)
	}
	return "", failure
}

// isSnap recognises a snap's command, which is a link to snap itself, and a script
// such as Ubuntu's chromium-browser, which only starts one.
func isSnap(path string) bool {
	target, _ := filepath.EvalSymlinks(path)
	if filepath.Base(target) == "snap" || strings.HasPrefix(target, "/snap/") {
		return true
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, maxWrapperSize))
	return bytes.HasPrefix(head, []byte("#!")) &&
		regexp.MustCompile(`(?m)^[^#\n]*\bexec\s.*(/snap/bin/|\bsnap run\s)`).Match(head)
}
