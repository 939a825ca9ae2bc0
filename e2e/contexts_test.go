package e2e

import (
	"strings"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestContextsAreApartAndCanBeRestartedAndRemoved(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).create(plainPython)
	first, second := b.notebook("python"), b.notebook(b.line("context", "create", b.id, "-w", "/tmp", "-e", "ROLE=second"))
	first.text("x = 1")
	second.raises("x", "NameError")
	equal(t, second.text("import os; os.getcwd(), os.environ['ROLE']"), "('/tmp', 'second')")

	child := second.text("import subprocess; subprocess.Popen(['setsid', 'sleep', '999']).pid")
	running := second.begin("print('running')\nwhile True: pass")
	equal(t, first.text("x"), "1")
	contexts := decode[[]api.Context](t, b.ok("context", "ls", b.id, "--json"))
	equal(t, contexts[0], api.Context{Name: second.context, Language: api.Python, Workdir: "/tmp", User: b.status().User, State: api.ContextBusy, Cells: 4})

	b.ok("context", "restart", b.id, second.context)
	mentions(t, running.wait().Stderr, api.InterpreterDied, "restart")
	equal(t, second.raises("os", "NameError").Count, 1)
	eventually(t, "its child is gone", func() bool { return b.attempt("kill -0 "+child).ExitCode != 0 })

	b.ok("context", "rm", b.id, second.context, "python")
	_, err := b.RunCell(t.Context(), api.Cell{Context: second.context})
	failsWith(t, err, api.NotFound, second.context, "context ls")
	first.raises("x", "NameError")
}

func TestBadCellsAndContextsAreRefused(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).create(plainPython)
	b.ok("context", "create", b.id, "taken", "--language", "bash")
	for line, word := range map[string]string{
		"taken": "already", "a/b": "not a name", "--language cobol": "no language", "bash --language python": "default context",
		"-w /nowhere": "no folder", "-u nobody-here": "nobody-here", "-e PATH=/tmp": "no python3", "-e PYTHONHOME=/tmp": "as it started",
	} {
		b.refuses(append(words("context create "+b.id), words(line)...), word)
	}
	equal(t, strings.Count(b.ok("context", "ls", b.id), "\n"), 2)

	_, err := b.Python(t.Context(), "\x00")
	failsWith(t, err, api.Invalid, "NUL")
	_, err = b.Python(t.Context(), strings.Repeat("#", int(api.MaxCode)+1))
	failsWith(t, err, api.TooLarge, "1MiB")
	equal(t, b.try("python", b.id, "-c", "1", "file.py").Code, api.ExitFailed)

	reply := b.http("POST", "/v1/sandboxes/"+b.id+"/python", `{"code": "pass"}`)
	mentions(t, reply.Body, `"stdout":""`, `"stderr":""`, `"text":null`, `"results":[]`, `"error":null`, `"denials":[]`)
}

func TestOutputBetweenCellsIsBoundedAndComesWithTheNext(t *testing.T) {
	t.Parallel()
	n := shared.cli(t).create().notebook("bash")
	n.text("mkfifo go; (read <go; seq 200000; touch printed) &")
	n.sh("echo >go; until [ -e printed ]; do sleep 0.01; done")
	next := n.cell("echo now")
	if !next.Truncated || len(next.Stdout) > 256<<10 || !strings.HasSuffix(next.Stdout, "199999\n200000\nnow\n") {
		t.Errorf("got %d bytes, and %+v", len(next.Stdout), next.CellOutcome)
	}
	sameBytes(t, n.ok(n.args("seq 200000")...), n.sh("seq 200000")+"\n")
}

func TestJavaScriptCells(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		n := b.notebook("javascript")
		n.text("let x = 1")
		equal(t, n.ok(n.args("let x = await Promise.resolve(21); console.log('é'); ({x: x * 2})")...), "é\n{ x: 42 }\n")
		b.write("mine.mjs", "export default 'mine'")
		equal(t, n.text(`[require("path").sep, (await import("./mine.mjs")).default, "import(x)"]`), "[ '/', 'mine', 'import(x)' ]")
		n.raises("function f() { null.field }\nf()", "TypeError", "at f (cell-")
		equal(t, n.cell(`display({"image/png": Buffer.from("hi")})`).Results, []api.Bundle{{"image/png": "aGk="}})
		equal(t, n.text("process.env.ONCE", "-e", "ONCE=a=b"), "'a=b'")

		for _, endless := range []string{"while (true);", "await new Promise(() => {})"} {
			equal(t, n.cell(endless, "--timeout", "50ms").Error.Name, api.Interrupted)
		}
		n.text("await new Promise((resolve) => setTimeout(() => { resolve(); throw new Error('stray') }))")
		equal(t, n.text("[x, process.env.ONCE]"), "[ 21, undefined ]")
	})
}

func TestBashCells(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		n := b.notebook("bash")
		n.text("declare -a list=(a b); export MINE=kept; cd /tmp; spin() { while :; do :; done; }")
		equal(t, n.ok(n.args(`echo "$MINE"; cat`, "-e", "MINE=lent")...), "lent\n")
		n.raises("(exit 3)", "ExitStatus", "3")
		equal(t, n.raises("set -e; fail() { false; echo no; }; fail; echo no", "ExitStatus", "1").Stdout, "")
		equal(t, n.raises("false; echo no", "ExitStatus").Stdout, "")
		n.text("set +e")

		for _, endless := range []string{"echo running; while :; do spin; done", "sh -c 'echo running; exec sleep 999' | cat"} {
			running := n.begin(endless + "; echo no")
			running.signal(syscall.SIGINT)
			equal(t, running.wait(), reply{Code: 130, Stdout: "running\n", Stderr: "KeyboardInterrupt\n"})
		}
		equal(t, n.ok(n.args(`echo "${list[1]} $MINE $PWD"`)...), "b kept /tmp\n")
		n.raises("exit 4", api.InterpreterDied, "exited with 4")
	})
}
