package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/driver/wasm/wasmtest"
)

// probe returns the path of a module. See wasmtest.
func probe(t *testing.T) string {
	binary, err := wasmtest.ProbeC()
	must(t, err)
	return filepath.Join(folderOf(t, map[string]string{"probe.wasm": string(binary)}), "probe.wasm")
}

func TestWasmRunsAFileOfTheClients(t *testing.T) {
	fh, module := shared.cli(t).on(api.Wasm), probe(t)
	equal(t, fh.try(fh.run("--", module, "echo", "a b")...), reply{Stdout: "a b\n"})
	equal(t, fh.line(fh.run("-e", "A=b", "--", module, "env", "A")...), "b")
	sameBytes(t, fh.piping(noise(api.MiB)).ok(fh.run("-i", "--", module, "cat")...), noise(api.MiB))
	equal(t, fh.try(fh.run("--", module, "exit", "7")...).Code, 7)

	for _, missing := range []string{"ls", module + ".wasm"} {
		got := fh.try(fh.run("--", missing)...)
		equal(t, got.Code, api.ExitNotFound)
		mentions(t, got.Stderr, "FILE.wasm", "qjs")
	}
	fh.refuses(fh.run("--", folderOf(t, map[string]string{"text.wasm": "(module)"})+"/text.wasm"), "binary format", "wasm32-wasi")
}

func TestWasmStepsAndDenialsReachTheTimeline(t *testing.T) {
	fh, module := shared.cli(t).on(api.Wasm), probe(t)
	dir := folderOf(t, map[string]string{".env": "secret"})
	b := fh.create("--mount", dir+":/workspace:rw", "--hide", ".env")
	b.ok("exec", b.id, "--", module, "write", "made", "text")
	equal(t, contentOf(t, dir+"/made"), "text")
	denied(t, b.result("exec", b.id, "--", module, "cat", ".env"), api.DeniedFile, "/workspace/.env", "--hide")
	denied(t, b.result("exec", b.id, "--", module, "cat", "/etc/passwd"), api.DeniedFile, "/etc/passwd", "--mount")

	steps := decode[[]api.Step](t, b.ok("timeline", b.id, "--json"))
	equal(t, len(steps), 3)
	equal(t, steps[2].Denials[0].Target, "/etc/passwd")
	b.ok("stop", b.id)
	b.ok("start", b.id)
	equal(t, b.ok("exec", b.id, "--", module, "cat", "made"), "text")
}

func TestWasmLoopsHogsAndWritersEndCleanly(t *testing.T) {
	fh, module := shared.cli(t).on(api.Wasm), probe(t)
	b := fh.create("--memory", "32m")
	var jobs []string
	for _, endless := range []string{"spin", "recurse", "yes"} {
		jobs = append(jobs, b.line("exec", b.id, "-d", "--", module, endless))
	}
	equal(t, fh.on(api.Native).line("run", "--", "echo", "responsive"), "responsive")
	denied(t, b.result("exec", b.id, "--", module, "hog", "64"), api.DeniedMemory, "32MiB", "--memory")
	for _, job := range jobs {
		equal(t, b.job(job).Running, true)
	}
	b.ok("rm", b.id)
	fh.forgets(t, b.id)

	for _, endless := range []string{"spin", "yes"} {
		got := fh.result(fh.run("--timeout", "100ms", "--", module, endless)...)
		equal(t, got.ExitCode, api.ExitTimedOut)
	}
}

func TestWasmRefusesWhatItLacksByNameAsRoot(t *testing.T) {
	fh, module := shared.cli(t).on(api.Wasm), probe(t)
	dir := t.TempDir()
	for flags, name := range map[string]string{
		"--cpus 1": "--cpus", "--disk 1g": "--disk", "--allow a.test": "--allow", "--network open": "--network open", "--port 80": "--port",
		"--tmpfs /tmp": "--tmpfs", "--ulimit nofile=9": "--ulimit", "--desktop": "--desktop", "--checkpoint step": "--checkpoint",
		"--mount " + dir + ":/w:cow": "cow mount", "-t": "terminal", "--user root": "user root",
	} {
		fh.refuses(fh.run(words(flags, "--", module)...), name, "wasm tier", "--tier")
	}
	_, err := fh.client.Create(t.Context(), api.Spec{Tier: api.Wasm, Image: "alpine"})
	failsWith(t, err, api.Unsupported, "--image")
	fh.refuses(words("pool create modules --size 1 --tier wasm"), "a pool", "wasm tier")

	b := fh.create()
	for line, name := range map[string]string{
		"snapshot BOX": "snapshot", "diff BOX": "diff", "fork BOX --name other": "fork",
		"cp BOX:a " + dir: "copy", "browser BOX eval 1": "browser", "desktop BOX click 1 1": "desktop",
	} {
		fh.refuses(words(strings.ReplaceAll(line, "BOX", b.id)), name, "wasm tier")
	}
	mentions(t, fh.try("python", b.id, "-c", "1").Stderr, "a cell", "wasm tier")
	_, err = fh.client.Run(t.Context(), api.Run{Command: api.Command{Argv: []string{"true"}, Module: "sha256:0"}})
	failsWith(t, err, api.Unsupported, "native tier")
}

func TestWasmRunsJavaScriptAsRoot(t *testing.T) {
	fh := shared.cli(t).on(api.Wasm)
	equal(t, fh.line(fh.run("--", "qjs", "-e", "console.log(6 * 7)")...), "42")
	dir := folderOf(t, map[string]string{"a.js": "os.setTimeout(() => std.out.puts(scriptArgs[1] + std.in.readAsString()), 1)"})
	equal(t, fh.piping("b").ok(fh.run("-i", "--mount", dir+":/workspace", "--", "qjs", "--std", "a.js", "a")...), "ab")
	got := fh.result(fh.run("--", "qjs", "-e", "throw new Error('thrown')")...)
	equal(t, got.ExitCode, 1)
	mentions(t, got.Stderr, "Error: thrown")
	equal(t, fh.result(fh.run("--timeout", "100ms", "--", "qjs", "-e", "for (;;);")...).TimedOut, true)
}

// The probe stands in for CPython, whose source a test cannot fetch.
func TestWasmLendsPythonItsLibraryAndOutlastsARestartAsRoot(t *testing.T) {
	module := probe(t)
	python := folderOf(t, map[string]string{"python.wasm": contentOf(t, module), "lib/python3/os.py": "library"})
	without := shared.cli(t).on(api.Wasm)
	mentions(t, without.try(without.run("--", "python")...).Stderr, "wasi-python.sh", "FUMEHOOD_WASM_PYTHON")

	fh := ownDaemon(t, "FUMEHOOD_WASM_PYTHON="+python).on(api.Wasm)
	b := fh.create()
	equal(t, b.line("exec", b.id, "--", "python3", "env", "PYTHONHOME"), "/usr/local")
	equal(t, b.ok("exec", b.id, "--", "python", "cat", "/usr/local/lib/python3/os.py"), "library")
	denied(t, b.result("exec", b.id, "--", "python", "write", "/usr/local/lib/python3/os.py", "x"), api.DeniedFile, "read-only")

	job := b.line("exec", b.id, "-d", "--", module, "sleep")
	cached, err := filepath.Glob(fh.home + "/modules/*/default/*/metered.wasm")
	must(t, err)
	before, err := os.Stat(cached[0])
	must(t, err)
	fh.crash(t)
	equal(t, b.line("exec", b.id, "--", module), "hello")
	equal(t, b.job(job).Outcome.ExitCode, api.ExitFailed)
	after, err := os.Stat(cached[0])
	equal(t, err == nil && after.ModTime().Equal(before.ModTime()), true)
}
