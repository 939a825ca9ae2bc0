package e2e

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/api"
)

const plainPython = "--env=FUMEHOOD_IPYTHON=0"

// notebook is one context of a sandbox.
type notebook struct {
	box
	context string
}

func (b box) notebook(context string) notebook { return notebook{b, context} }

// inBothShells runs a test on IPython and on plain CPython.
func inBothShells(t *testing.T, test func(*testing.T, notebook)) {
	t.Parallel()
	for name, flags := range map[string][]string{"ipython": nil, "plain": {plainPython}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := shared.cli(t).create(flags...).notebook("python")
			equal(t, n.text(`"get_ipython" in dir()`) == "True", flags == nil)
			test(t, n)
		})
	}
}

func (n notebook) args(code string, flags ...string) []string {
	return append([]string{"python", n.id, "--context", n.context, "-c", code}, flags...)
}

// cell runs code that may raise.
func (n notebook) cell(code string, flags ...string) api.CellResult {
	n.t.Helper()
	got := n.try(n.args(code, append(flags, "--json")...)...)
	result := decode[api.CellResult](n.t, got.Stdout)
	if result.Denials == nil || result.Results == nil || (got.Code == 0) != (result.Error == nil) {
		n.t.Fatalf("%s\ngave %+v", code, got)
	}
	return result
}

// text runs code that must succeed with no denial, and returns its last expression.
func (n notebook) text(code string, flags ...string) string {
	n.t.Helper()
	result := n.cell(code, flags...)
	if result.Error != nil || len(result.Denials) > 0 {
		n.t.Fatalf("%s\nraised %+v, with the denials %+v\n%.2000s", code, result.Error, result.Denials, result.Stderr)
	}
	if result.Text == nil {
		return ""
	}
	return *result.Text
}

// raises checks the name of what code raises, and words of its value or traceback.
func (n notebook) raises(code, name string, words ...string) api.CellResult {
	n.t.Helper()
	result := n.cell(code)
	if result.Error == nil || result.Error.Name != name {
		n.t.Fatalf("%s\nwant %s, got %+v from %+v", code, name, result.Error, result)
	}
	mentions(n.t, result.Error.Value+result.Error.Traceback, words...)
	return result
}

// begin returns once code has printed "running".
func (n notebook) begin(code string) *call {
	n.t.Helper()
	running := n.start(n.args(code)...)
	running.await("running")
	return running
}

func TestPythonCellsKeepStateAndGiveTheirLastExpression(t *testing.T) {
	inBothShells(t, func(t *testing.T, n notebook) {
		equal(t, n.cell("x = 20").Text, nil)
		equal(t, n.ok("python", n.id, "-c", "x += 1\nprint('é')\n[x * 2] * 40"), "é\n[42"+strings.Repeat(", 42", 39)+"]\n")
		equal(t, n.piping("x;").ok("python", n.id), "")
		equal(t, n.text("import asyncio\nawait asyncio.sleep(0, x)"), "21")
		equal(t, n.text("asyncio.run(asyncio.sleep(0, 'its own loop'))"), "'its own loop'")
		equal(t, n.text("import pickle\nclass Mine: pass\ntype(pickle.loads(pickle.dumps(Mine()))).__name__"), "'Mine'")

		output := n.cell(`import ctypes, os; print("python"); os.system("echo child; echo trouble >&2"); ctypes.CDLL(None).printf(b"C");`)
		equal(t, [2]string{output.Stdout, output.Stderr}, [2]string{"python\nchild\nC", "trouble\n"})

		failed := n.raises("def divide():\n    return x / 0\ndivide()", "ZeroDivisionError", "line 2, in divide", "return x / 0")
		equal(t, strings.Count(failed.Error.Traceback, "File "), 2)
		n.raises("x =", "SyntaxError", "line 1")
		n.raises("exit(3)", "SystemExit", "3")
		n.raises("input()", "EOFError")
		equal(t, n.text("if os.fork(): os.wait()\nx"), "21")

		n.text(`os.environ["MINE"] = "kept"`)
		equal(t, n.text(`os.environ["MINE"], os.environ["ONCE"]`, "-e", "MINE=lent", "-e", "ONCE=a=b"), "('lent', 'a=b')")
		equal(t, n.text(`os.environ["MINE"], os.environ.get("ONCE")`), "('kept', None)")
		equal(t, n.ok("diff", n.id), "")
	})
}

func TestIPythonHasItsMagicsAndShellEscapes(t *testing.T) {
	t.Parallel()
	n := shared.cli(t).create().notebook("python")
	n.write("random.py", "raise SystemExit('a file of the user stood in for a module')")
	equal(t, n.cell("%matplotlib inline\nword = 'hi'\n!echo $word").Stdout, "hi\n")
	equal(t, n.cell("from IPython.display import HTML, display\ndisplay(HTML('<b>'))").Results[0]["text/html"], "<b>")
	n.raises("%nonsense", "UsageError", "%nonsense")
}

func TestPlotsAndTablesComeOutRich(t *testing.T) {
	inBothShells(t, func(t *testing.T, n notebook) {
		table := n.cell(`import pandas; table = pandas.DataFrame({"price": [1, 3, 2]}); table`)
		mentions(t, *table.Text, "price")
		mentions(t, table.Results[0]["text/html"], "<th>price</th>")

		// One is shown, one is the last expression and one is left open. None comes twice.
		plots := n.cell("import matplotlib.pyplot as plt\ntable.plot(); plt.show()\ntable.plot.bar()\ntable.plot.area().figure")
		equal(t, len(plots.Results), 3)
		for _, result := range plots.Results {
			data, err := base64.StdEncoding.DecodeString(result["image/png"])
			must(t, err)
			notBlack(t, pictureOf(t, string(data)))
		}

		folder := filepath.Join(t.TempDir(), "plots")
		path := n.line(n.args("table.plot();", "-o", folder)...)
		equal(t, filepath.Dir(path), folder)
		notBlack(t, pictureOf(t, contentOf(t, path)))

		huge := n.cell(`display({"text/html": "x" * (17 << 20)}, {"text/html": "small"}, raw=True)`)
		equal(t, [2]any{huge.Truncated, huge.Results}, [2]any{true, []api.Bundle{{"text/html": "small"}}})
	})
}

func TestInterruptsKeepVariables(t *testing.T) {
	const endless = "print('running')\nwhile True: pass"
	inBothShells(t, func(t *testing.T, n notebook) {
		n.text("import asyncio; x = 1")
		late := n.try(n.args("while True: pass", "--timeout", "50ms")...)
		equal(t, late.Code, api.ExitTimedOut)
		mentions(t, late.Stderr, "KeyboardInterrupt", "timed out")

		pressed := n.begin(endless)
		pressed.signal(syscall.SIGINT)
		equal(t, pressed.wait().Code, api.ExitSignaled+int(syscall.SIGINT))

		left := n.begin(endless)
		left.signal(syscall.SIGKILL)
		equal(t, n.text("x"), "1")

		awaiting := n.begin("try:\n    print('running')\n    await asyncio.Event().wait()\nfinally:\n    x = 'unwound'")
		n.ok("context", "interrupt", n.id)
		mentions(t, awaiting.wait().Stderr, "KeyboardInterrupt")
		equal(t, n.text("x"), "'unwound'")
	})
}

func TestADeadInterpreterSaysWhy(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		n := fh.create(plainPython, "--memory", "128m").notebook("python")
		starved := n.raises("hog = [b'x' * (1 << 20) for _ in range(1024)]", api.InterpreterDied, "ran out of memory", "128MiB", "variables are lost")
		denied(t, api.Result{Outcome: api.Outcome{Denials: starved.Denials}}, api.DeniedMemory)
		n.raises("hog", "NameError")
		n.raises("import ctypes; ctypes.string_at(0)", api.InterpreterDied, "SIGSEGV")

		n.sh("kill " + n.text("import os; os.getpid()"))
		eventually(t, "the context is dead", func() bool { return strings.Contains(n.ok("context", "ls", n.id), "dead") })
		n.raises("open('ran', 'w')", api.InterpreterDied, "was not run", "SIGTERM")
		equal(t, n.text("import os; os.listdir()"), "[]")
	})
}

func TestACellThatIgnoresItsTimeoutIsKilled(t *testing.T) {
	t.Parallel()
	n := shared.cli(t).create(plainPython).notebook("python")
	n.text("import signal; signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])")
	deaf := n.cell("signal.pause()", "--timeout", "10ms")
	equal(t, [2]any{deaf.TimedOut, deaf.Error.Name}, [2]any{true, api.InterpreterDied})
	mentions(t, deaf.Error.Value, "went on after it was interrupted")
}

func TestCellsAreStepsWithTheirOwnTraffic(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		site := httpMock(t, "site.test", nil)
		n := fh.create(site.allowed(plainPython, "--checkpoint", "step")...).notebook("python")
		n.background("sleep 999")
		const get = "link.request('GET', '/'); link.getresponse().read()"
		n.text("import http.client, os, urllib.request; link = http.client.HTTPConnection('" + site.host() + "')\n" + get)
		n.text(get + "; open('note', 'w').close()") // on the connection of the cell before
		refused := n.raises("urllib.request.urlopen('http://other.test')", "HTTPError")
		denied(t, api.Result{Outcome: api.Outcome{Denials: refused.Denials}}, api.DeniedNetwork, "other.test:80")

		steps, err := n.Timeline(t.Context())
		must(t, err)
		second := steps[2]
		equal(t, [2]any{second.Action, len(second.Network)}, [2]any{api.ActionPython, 1})
		mentions(t, second.Code, "open('note'")
		equal(t, second.Changes[0].Path, "/workspace/note")
		equal(t, steps[3].Error.Code, api.CellFailed)

		// A variable that the sandbox gains reaches an interpreter that runs.
		secret := "LATER_" + strings.ToUpper(string(fh.tier))
		fh.piping("value").ok("secret", "set", secret, "--host", "site.test")
		n.text("os.environ['MINE'] = 'kept'")
		n.ok("network", n.id, "--secret", secret)
		equal(t, n.text("os.environ['MINE'], os.environ['"+secret+"'], os.path.exists(os.environ['SSL_CERT_FILE'])"), "('kept', '"+n.sh("echo $"+secret)+"', True)")
	})
}

func TestContextsOutlastTheDaemon(t *testing.T) {
	t.Parallel()
	n := ownDaemon(t).create(plainPython).notebook("python")
	n.text("x = 'kept'")
	running := n.begin("print('running')\nwhile True: pass")
	n.crash(t)
	equal(t, running.wait().Code, api.ExitFailed)
	equal(t, n.text("x"), "'kept'")
}

func TestAMemoryForkKeepsContexts(t *testing.T) {
	n := withMemory(t).create(plainPython).notebook("python")
	n.text("x = ['parent']")
	child := n.cli.box(n.line("fork", n.id, "--memory")).notebook("python")
	t.Cleanup(func() { n.ok("rm", "-f", child.id) })
	equal(t, child.text("x.append('child'); x"), "['parent', 'child']")
	n.ok("pause", "--disk", n.id)
	equal(t, n.text("x"), "['parent']")
}

func TestAPreloadBindsNoNamesAndTakesTheClaimsVariables(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	fh.refuses(words("pool create broken --size 1 --preload json,no_such_module", plainPython), "no_such_module", "ModuleNotFoundError")
	fh.ok("pool", "create", "warm", "--size", "1", "--preload", "decimal", plainPython)
	n := fh.create("--pool", "warm", "--env", "TASK=7").notebook("python")
	first := n.cell(`import os, sys; "decimal" in sys.modules, "decimal" in dir(), os.environ["TASK"]`)
	equal(t, [4]any{n.status().Warm, *first.Text, first.Step, first.Count}, [4]any{true, "(True, False, '7')", 1, 1})
	fh.ok("pool", "rm", "warm")
}

func TestCellsOfOneContextTakeTurns(t *testing.T) {
	t.Parallel()
	n := shared.cli(t).create(plainPython).notebook("python")
	const callers = 8
	results := make(chan string, callers)
	for range callers { // all are its first
		go func() {
			result, err := n.Python(t.Context(), "x = globals().get('x', 0) + 1; print(x, end='')")
			results <- result.Stdout + fmt.Sprint(err)
		}()
	}
	seen := map[string]bool{}
	for range callers {
		seen[<-results] = true
	}
	equal(t, [2]any{len(seen), n.text("x")}, [2]any{callers, "8"})
}

func TestThePlotExample(t *testing.T) {
	t.Parallel()
	fh, folder := shared.cli(t), t.TempDir()
	fh.ok("ls")
	example := exec.CommandContext(t.Context(), filepath.Join(programs, "plot"), "-image", "host", fileOf(t, "day,cups\nMon,3\nTue,5\n"))
	example.Env, example.Dir = fh.daemon.env, folder
	output, err := example.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	mentions(t, string(output), "cups", "mean", "4.0")
	notBlack(t, pictureOf(t, contentOf(t, filepath.Join(folder, "plot.png"))))
}
