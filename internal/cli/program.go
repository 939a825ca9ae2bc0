package cli

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/fumehood/fumehood/api"
)

// findProgram returns the real path of another of Fumehood's programs.
func findProgram(name string) (string, error) {
	candidates := []string{name}
	if self, err := os.Executable(); err == nil {
		candidates = []string{filepath.Join(filepath.Dir(self), name), name}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			return filepath.EvalSymlinks(path)
		}
	}
	return "", api.Errorf(api.Unavailable, "%s is neither beside this program nor on PATH", name).
		WithHint("install all of Fumehood's programs with 'make install'")
}
