package policy

import (
	"slices"
	"strings"
	"unicode"

	"github.com/fumehood/fumehood/api"
)

// wasmProgram returns the program with which the wasm tier would run a language.
// A module needs none.
func wasmProgram(language string) (program string, possible bool) {
	switch strings.ToLower(strings.TrimSpace(language)) {
	case "wasm", "wasi", "webassembly":
		return "", true
	case "javascript", "js":
		return "qjs", true
	case "python", "python3", "py":
		return "python", true
	}
	return "", false
}

// Recommend names the tier for some needs. programs are those that the wasm tier has.
func Recommend(needs api.Needs, programs []string, floor api.Tier) (tier api.Tier, reason string, err error) {
	blank := func(language string) bool { return !strings.ContainsFunc(language, unicode.IsLetter) }
	switch {
	case len(needs.Languages) == 0 || slices.ContainsFunc(needs.Languages, blank):
		return "", "", invalid("name each language, and at least one").WithHint("such as python, javascript, shell or wasm")
	case !slices.Contains([]api.Trust{api.Trusted, api.Unreviewed, api.Hostile}, needs.Trust):
		return "", "", invalid("trust is trusted, unreviewed or hostile, not %.40q", needs.Trust)
	case !slices.Contains([]api.Workload{api.Compute, api.Syscalls, api.Light}, needs.Workload):
		return "", "", invalid("the workload is compute, syscalls or light, not %.40q", needs.Workload)
	}
	tier, reason = suit(needs, programs)
	if strength(tier) < strength(floor) {
		return floor, "The operator's floor is " + string(floor) + ". Without it, " + string(tier) + " would do.", nil
	}
	return tier, reason, nil
}

func suit(needs api.Needs, programs []string) (api.Tier, string) {
	fits, interpreted := true, false
	for _, language := range needs.Languages {
		program, possible := wasmProgram(language)
		fits = fits && possible && (program == "" || slices.Contains(programs, program))
		interpreted = interpreted || program != ""
	}
	switch {
	case needs.OwnKernel:
		return api.MicroVM, "Only a microVM has a Linux kernel of its own."
	case needs.Trust == api.Hostile && needs.Workload == api.Syscalls:
		return api.MicroVM, "Hostile code must not share the host's kernel, and gvisor, which also keeps it away, makes every system call slower."
	case needs.Trust == api.Hostile:
		return api.GVisor, "Hostile code must not share the host's kernel. gVisor keeps it away without KVM, and slows only system calls."
	case needs.Workload == api.Syscalls:
		return api.Native, "Code that is not hostile can share the host's kernel, where system calls are fastest."
	case fits && !interpreted:
		return api.Wasm, "A WASI module needs no process, so it starts soonest. It gets only its mounts, and no network."
	case fits && needs.Workload == api.Light:
		return api.Wasm, "Short snippets in a built-in interpreter need no process. They get no packages and no network; for those, use native."
	case fits:
		return api.Native, "Code that is not hostile can share the host's kernel, and interpreters compute faster there than on wasm."
	}
	return api.Native, "Code that is not hostile can share the host's kernel, and this daemon's wasm tier does not run all of these languages."
}
