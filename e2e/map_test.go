package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/mapper"
)

// resultsIn returns the last result of each row, by its id.
func resultsIn(t *testing.T, lines string) map[string]mapper.Result {
	t.Helper()
	results := map[string]mapper.Result{}
	for line := range strings.Lines(lines) {
		result := decode[mapper.Result](t, line)
		results[result.ID] = result
	}
	return results
}

func TestEachRowHasAFreshSandboxWithItsOwnImageAndLimits(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	fh.ok("image", "import", fileOf(t, busyboxRoot(t, file("mark", "own image\n"))), "marked")
	got := fh.piping(`{"id": "plain", "input": "$(id) 'a b'"}
		{"id": "image", "input": "cat /mark", "image": "marked", "env": {"RUN": "1"}}
		{"id": "memory", "input": "head -1 /proc/meminfo", "memory": "64m", "env": {"RUN": "1"}}
		{"id": "fails", "input": "exit 125", "env": {"RUN": "1"}}
		{"id": "slow", "input": "sleep 99", "timeout": "50ms", "env": {"RUN": "1"}}
		{"id": "refused", "memory": "1k"}`).
		try(words("map --format jsonl -j 3 -- sh -c", `mkdir /dev/shm/fresh || exit; if [ "$RUN" ]; then eval "$0"; else echo "$0"; fi`)...)
	equal(t, got.Code, api.ExitFailed)
	mentions(t, got.Stderr, "3 of 6 rows ok, 2 failed by the command, 1 failed by the environment")
	results := resultsIn(t, got.Stdout)
	equal(t, results["plain"].Stdout, "$(id) 'a b'\n")
	equal(t, results["image"].Stdout, "own image\n")
	mentions(t, results["memory"].Stdout, "65536 kB")
	equal(t, results["slow"].TimedOut, true)
	for id, culprit := range map[string]mapper.Culprit{"plain": "", "fails": mapper.OfCommand, "slow": mapper.OfCommand, "refused": mapper.OfEnvironment} {
		equal(t, []any{id, results[id].Failure, results[id].Attempts}, []any{id, culprit, 1})
	}

	pool := fh.pool("--size", "1", "--env", "FROM=pool")
	fh.ok(words("quota set * --sandboxes 2")...)
	pooled := fh.piping("a\nb\nc\nd\n").ok(words("map --json -j 2 --retries 5 --as stdin --pool "+pool+" -- sh -c", `echo $FROM`)...)
	equal(t, decode[[]mapper.Result](t, pooled)[3].Stdout, "pool\n")
	fh.ok("pool", "rm", pool)
	fh.holdsOnly(t)
}

func TestAnInterruptedBatchResumesAndALostSandboxIsReplaced(t *testing.T) {
	t.Parallel()
	fh, log, output := ownDaemon(t), t.TempDir(), filepath.Join(t.TempDir(), "results.jsonl")
	const script = `echo $0 >>/log/runs; [ $0 != c ] || until [ -e /log/go ]; do sleep 0.02; done; [ $0 != b ]`
	batch := words("map -j 1 --mount "+log+":/log:rw -o "+output+" --input "+fileOf(t, "a\nb\nc\nd\n")+" -- sh -c", script)
	awaitRuns := func(runs string) {
		eventually(t, "the runs are "+runs, func() bool {
			text, _ := os.ReadFile(log + "/runs") // there is none at first
			return strings.ReplaceAll(string(text), "\n", "") == runs
		})
	}
	first := fh.start(batch...)
	awaitRuns("abc")
	mentions(t, fh.try(batch...).Stderr, "another batch")
	first.signal(os.Interrupt)
	equal(t, first.wait().Code, 130)
	equal(t, fh.ok("ls", "-q"), "")

	second := fh.start(batch...)
	awaitRuns("abcc")
	fh.ok("rm", fh.line("ls", "-q"))
	awaitRuns("abccc")
	fh.crash(t) // which a row outlasts
	must(t, os.WriteFile(log+"/go", nil, 0o644))
	got := second.wait()
	equal(t, got.Code, 1)
	mentions(t, got.Stderr, "row 3: trying again", "3 of 4 rows ok", "2 had finished before")
	awaitRuns("abcccd")
	equal(t, strings.Count(contentOf(t, output), "\n"), 4)
	equal(t, resultsIn(t, contentOf(t, output))["3"].Attempts, 2)
	mentions(t, fh.try(append(batch, "other")...).Stderr, "another command")
	fh.holdsOnly(t)
}

func TestCollectedFilesStayInTheirFolderAndWithinTheirLimit(t *testing.T) {
	t.Parallel()
	fh, into := shared.cli(t), t.TempDir()
	batch := words("map --collect out --collect-limit 1m --collect-to "+into+" -- sh -c", `eval "$0"`)
	scripts := []string{
		"mkdir out; echo kept >out/a; chmod 4755 out/a", "true", "mkdir out; ln -s /etc out/link", "truncate -s 1G out", "mkfifo out", "ln -s out out",
	}
	got := fh.piping(strings.Join(scripts, "\n")).try(batch...)
	equal(t, got.Code, 1)
	results := resultsIn(t, got.Stdout)
	equal(t, contentOf(t, results["1"].Files+"/out/a"), "kept\n")
	for id, cause := range map[string]string{"2": "cannot collect out", "3": "/etc", "4": "1MiB", "5": "cannot collect out", "6": "cannot collect out"} {
		equal(t, []any{id, results[id].Failure, results[id].Attempts}, []any{id, mapper.OfCommand, 1})
		mentions(t, results[id].Error.Message, cause)
	}
	left, _ := filepath.Glob(into + "/*/*")
	equal(t, left, []string{into + "/1/out"})
	info, err := os.Stat(into + "/1/out/a")
	must(t, err)
	equal(t, info.Mode(), 0o755)
	mentions(t, fh.piping("true").try(batch...).Stderr, "is there already")
}
