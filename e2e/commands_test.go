package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// forever outlasts every test's patience.
const forever = "sleep 9999"

func TestACommandDoesNotWaitForItsChild(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		equal(t, b.sh(forever+" & echo $! > pid; echo ok"), "ok")
		eventually(t, "the child sleeps on", func() bool { return b.sh("cat /proc/$(cat pid)/comm") == "sleep" })
	})
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		result := b.attempt("setsid "+forever+" & echo $! > pid; echo a; wait", "--timeout", "2s")
		equal(t, []any{result.ExitCode, result.TimedOut, result.Stdout}, []any{api.ExitTimedOut, true, "a\n"})
		eventually(t, "the child is dead", func() bool { return b.sh("test -e /proc/$(cat pid) || echo dead") == "dead" })
	})
}

func TestInputIsEmptyUnlessPassed(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		// The command line's own input stays open, and is not the command's.
		equal(t, b.start("exec", b.id, "--", "wc", "-l").wait(), reply{Stdout: "0\n"})

		input := noise(3 * api.MiB)
		sameBytes(t, b.piping(input).ok("exec", b.id, "-i", "--", "cat"), input)
		equal(t, b.piping(input).try("exec", b.id, "-i", "--", "head", "-c", "3"), reply{Stdout: input[:3]})
		equal(t, b.piping("b\na\n").ok(b.run("-i", "--", "sort")...), "a\nb\n")
	})
}

func TestOutputIsByteExactAndTextSplitsNoCharacter(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		const script = `yes € | head -n 100000 | tr -d '\n'; printf '\377'`
		euros := strings.Repeat("€", 100_000)
		sameBytes(t, b.ok(b.script(script)...), euros+"\xff")
		sameBytes(t, b.sh(script), euros+"\ufffd")
		result, err := b.Exec(t.Context(), api.Command{Argv: []string{"sh", "-c", script}})
		must(t, err)
		sameBytes(t, result.Stdout, euros+"\ufffd")

		long := b.attempt(`yes € | tr -d '\n' | head -c 5000000`)
		equal(t, long.Truncated, true)
		sameBytes(t, long.Stdout, strings.Repeat("€", int(api.MaxResultOutput)/len("€")))
	})
}

func TestGitLogNeedsNoPager(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.sh(`git init -q -b main
			for n in $(seq 200); do printf 'commit refs/heads/main\ncommitter A <a@b> %d +0000\ndata 2\nx\n\n' $n; done | git fast-import --quiet`)
		equal(t, strings.Count(b.sh("git log"), "Author:"), 200)
		equal(t, strings.Count(b.sh("git log", "-t"), "Author:"), 200)
	})
}

func TestExitCodes(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		for _, c := range []struct {
			args []string
			code int
			says string
		}{
			{words("-- sh -c", "echo oops >&2; exit 7"), 7, "oops"},
			{words("--timeout 100ms -- " + forever), api.ExitTimedOut, "timed out"},
			{words("-- /etc/passwd"), api.ExitCannotRun, "/etc/passwd"},
			{words("-- nosuchprogram"), api.ExitNotFound, "nosuchprogram"},
			{words("-d -- nosuchprogram"), api.ExitNotFound, "nosuchprogram"},
			{words("-- sh -c", "kill -TERM $$"), api.ExitSignaled + int(syscall.SIGTERM), ""},
		} {
			args := words("exec "+b.id, c.args...)
			got := b.try(args...)
			equal(t, []any{c.args, got.Code, b.result(args...).ExitCode}, []any{c.args, c.code, c.code})
			mentions(t, got.Stderr, c.says)
		}
		equal(t, b.try(b.run("--", "sh", "-c", "echo out; echo err >&2; exit 3")...), reply{3, "out\n", "err\n"})
		equal(t, b.result(b.run("--", "nosuchprogram")...).ExitCode, api.ExitNotFound)

		b.refuses(b.script("true", "-w", "/nowhere"), "/nowhere")
		failed := b.try("exec", "nosuchbox", "--json", "--", "true")
		equal(t, []any{failed.Code, decode[api.Error](t, failed.Stdout).Code}, []any{api.ExitFailed, api.NotFound})
	})
}

func TestWhoAndWhereACommandIs(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		const whoAndWhere = `echo $(id -u) $(id -un) $HOME $PWD $(uname -n)`
		equal(t, b.sh(whoAndWhere), "1000 user /home/user /workspace sandbox")
		equal(t, b.sh(whoAndWhere, "--user", "root", "-w", "/tmp"), "0 root /root /tmp sandbox")
		equal(t, b.sh("echo $(id -u) $(id -g)", "--user", "1234:5678"), "1234 5678")
	})
}

func TestOnlyNamedVariablesReachACommand(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		fh = fh.with("NAMED=mine", "UNNAMED=secret")
		b := fh.create("--env-file", fileOf(t, "A='from a file'\nB=file\nC=file\n"), "--env", "B=flag", "--env", "NAMED")
		equal(t, b.sh(`echo "$A,$B,$C,$NAMED,$UNNAMED,$FUMEHOOD_HOME"`, "-e", "C=exec"), "from a file,flag,exec,mine,,")
	})
}

func TestSignalsReachTheCommand(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		for name, signal := range map[string]os.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP} {
			call := b.start(b.script(fmt.Sprintf("trap 'echo %s; exit 9' %[1]s; echo ready; %s & wait", name, forever))...)
			call.await("ready")
			call.signal(signal)
			equal(t, call.wait(), reply{Code: 9, Stdout: "ready\n" + name + "\n"})
		}

		stubborn := b.start(b.script("trap 'echo no' INT; echo ready; while :; do " + forever + " & wait; done")...)
		stubborn.await("ready")
		stubborn.signal(syscall.SIGINT)
		stubborn.await("no")
		stubborn.signal(syscall.SIGINT)
		equal(t, stubborn.wait().Code, api.ExitSignaled+int(syscall.SIGKILL))
	})
}

func TestAClosedOutputEndsTheCommand(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		reader, writer, err := os.Pipe()
		must(t, err)
		defer writer.Close()
		must(t, reader.Close())
		call := b.prepare("exec", b.id, "--", "yes")
		call.Stdout = writer
		equal(t, call.begin().wait(), reply{Code: api.ExitSignaled + int(syscall.SIGPIPE)})
		eventually(t, "the job has ended", func() bool { return !b.job("1").Running })
	})
}

func TestARetryWithItsKeyRunsNothing(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		const body = `{"argv": ["sh", "-c", "echo x >> f; echo done"]}`
		route := "/v1/sandboxes/" + b.id + "/exec"
		lost := b.dial()
		_, err := fmt.Fprintf(lost, "POST %s HTTP/1.1\r\nHost: localhost\r\nIdempotency-Key: k\r\nContent-Length: %d\r\n\r\n%s", route, len(body), body)
		must(t, err)
		eventually(t, "the command has started", func() bool {
			jobs, err := b.Jobs(t.Context())
			return err == nil && len(jobs) == 1
		})
		must(t, lost.Close())

		again := b.http(http.MethodPost, route, body, "Idempotency-Key: k")
		equal(t, decode[api.Result](t, again.Body).Stdout, "done\n")
		equal(t, b.ok(b.script("echo x >> f; echo done", "--idempotency-key", "k")...), "done\n")
		equal(t, b.sh("cat f"), "x")
	})
}

func TestRunsWithOneKeyRunOnce(t *testing.T) {
	t.Parallel()
	fh, dir := shared.cli(t), folderOf(t, nil)
	run := api.Run{
		Sandbox: api.Spec{Mounts: []api.Mount{{Source: dir, Target: "/m", Mode: api.ReadWrite}}},
		Command: api.Command{Argv: []string{"sh", "-c", "echo x | tee -a /m/f"}, IdempotencyKey: unique()},
	}
	again := func() {
		if result, err := fh.client.Run(t.Context(), run); err != nil || result.Stdout != "x\n" {
			t.Errorf("got %+v, %v", result, err)
		}
	}
	var together sync.WaitGroup
	for range 4 {
		together.Go(again)
	}
	together.Wait()
	again()
	equal(t, contentOf(t, dir+"/f"), "x\n")
}

func TestATimeoutCatchesAProcessThatKeepsForking(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).create()
	b.write("hop.py", "import os\nfor _ in range(100000):\n    os.fork() and os._exit(0)\n    os.setsid()\n")
	for range 5 {
		equal(t, b.attempt("python3 hop.py; "+forever, "--timeout", "500ms").TimedOut, true)
		// A survivor would take process numbers between these two.
		equal(t, b.sh("a=$(sh -c 'echo $$'); python3 -c 'sum(range(10**6))'; b=$(sh -c 'echo $$'); echo $((b - a < 10))"), "1")
	}
}
