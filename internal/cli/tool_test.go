package cli

import (
	"strings"
	"testing"
)

func TestTheMissingProgramIsReadFromAnyShellsComplaint(t *testing.T) {
	for output, want := range map[string]string{
		"fumehood: cargo: command not found\n":              "cargo",
		"building\nsh: 1: go: not found\n":                  "go",
		"bash: line 3: uv: command not found\r\nfailed\r\n": "uv",
		"/usr/bin/env: ‘node’: No such file or directory\n": "node",
		"error: not found\n":                                "",
	} {
		if got := missingProgram(output); got != want {
			t.Errorf("%q: got %q, want %q", output, got, want)
		}
	}
}

func TestNoToolIsLentToARemoteDaemon(t *testing.T) {
	mockDaemon(t, nil)
	if got := fumehood("create --tool auto"); got.code != 1 || !strings.Contains(got.stderr, "remote daemon") {
		t.Errorf("got %+v", got)
	}
}
