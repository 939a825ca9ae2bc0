package policy

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// plainModules are those of Python's that work the same under WASI.
var plainModules = []string{
	"bisect", "calendar", "cmath", "collections", "dataclasses", "datetime", "decimal", "enum", "fractions", "functools", "heapq",
	"itertools", "json", "math", "operator", "random", "re", "statistics", "string", "sys", "textwrap", "time", "typing",
}

// These are compiled late, since every command line and keeper loads this package.
var (
	pythonImport = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\bfrom\s+([\w.]+)\s+import\b|\bimport\b([^;\n]*)`)
	})
	pythonEscape = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`\b(__import__|open|exec|eval|help|breakpoint)\b`)
	})
)

// NeedsLinux reports whether a command of an interpreter that wasm has may yet
// fail there. WASI's Python has no processes, sockets, threads, packages or files
// of an image, so only a snippet that plainly wants none will do. A wrong guess
// costs a failed command or a slower start, and never isolation.
func NeedsLinux(argv []string) bool {
	if len(argv) == 0 || !strings.HasPrefix(argv[0], "python") {
		return false
	}
	if len(argv) < 3 || argv[1] != "-c" || pythonEscape().MatchString(argv[2]) {
		return true
	}
	for _, statement := range pythonImport().FindAllStringSubmatch(argv[2], -1) {
		for item := range strings.SplitSeq(statement[1]+statement[2], ",") {
			name, _, _ := strings.Cut(strings.TrimSpace(item), " ")
			if top, _, _ := strings.Cut(name, "."); !slices.Contains(plainModules, top) {
				return true
			}
		}
	}
	return false
}
