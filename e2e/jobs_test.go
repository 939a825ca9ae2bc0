package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestJobsAreListedReadAndKilled(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.sh("echo first")
		id := b.background("echo out; echo err >&2; exec " + forever)
		eventually(t, "the job has written", func() bool { return b.job(id).OutputBytes == 8 })
		mentions(t, b.ok("jobs", b.id), "exit 0", "running", forever)
		equal(t, b.try("logs", b.id, id), reply{Stdout: "out\n", Stderr: "err\n"})
		equal(t, b.ok("logs", b.id), "first\nout\n")

		follower := b.start("logs", b.id, id, "-f")
		follower.await("out")
		b.ok("kill", b.id, id)
		equal(t, follower.wait().Code, 0)
		jobs := decode[[]api.Job](t, b.ok("jobs", b.id, "--json"))
		equal(t, []any{len(jobs), jobs[1].Running, jobs[1].Outcome.ExitCode}, []any{2, false, api.ExitSignaled + int(syscall.SIGTERM)})
		b.refuses(words("logs "+b.id+" 99"), "99")
	})
}

func TestAttachShowsAJobFromItsStartAndFeedsIt(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		id := b.background("echo name?; read name; echo hello $name; exit 6", "-i")
		equal(t, b.piping("Ada\n").try("attach", b.id, id, "-i"), reply{Code: 6, Stdout: "name?\nhello Ada\n"})
		equal(t, b.try("attach", b.id, id), reply{Code: 6, Stdout: "name?\nhello Ada\n"})
	})
}

func TestAJobOutlivesItsClient(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.sh("mkfifo gate")
		first := b.start(b.script("echo before; cat gate; exit 3")...)
		first.await("before")
		first.signal(syscall.SIGKILL)
		first.wait()
		b.sh("echo after > gate")
		equal(t, b.try("attach", b.id, "2"), reply{Code: 3, Stdout: "before\nafter\n"})
	})
}

func TestEndlessOutputIsDroppedAndCounted(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		const written = 300 * api.MiB
		b := fh.create("--memory", "200m")
		// Long lines make large writes, which are quicker.
		line := strings.Repeat("y", 64<<10-1)
		id := b.background(fmt.Sprintf("yes %s | dd bs=1M count=%d iflag=fullblock status=none", line, written/api.MiB))
		eventually(t, "the job has ended", func() bool { return !b.job(id).Running })

		job, log := b.job(id), b.try("logs", b.id, id)
		equal(t, []any{job.Outcome.ExitCode, job.Outcome.Denials, job.OutputBytes}, []any{0, []api.Denial{}, int64(written)})
		sameBytes(t, log.Stdout, strings.Repeat(line+"\n", int(job.OutputBytes-job.DroppedBytes)/(len(line)+1)))
		mentions(t, log.Stderr, fmt.Sprint(job.DroppedBytes, " bytes"))
		if stats := decode[api.Stats](t, b.ok("stats", b.id, "--json")); stats.Disk > 8*api.MiB {
			t.Errorf("the output takes %s of disk", stats.Disk)
		}
	})
}

func TestTheTimelineHasEveryAction(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.piping("text").ok("files", b.id, "write", "f")
		b.attempt("exit 3")
		b.refuses(words("files "+b.id+" read missing"), "missing")
		b.ok("stop", b.id)

		var got []string
		for _, step := range decode[[]api.Step](t, b.ok("timeline", b.id, "--json")) {
			summary := fmt.Sprint(step.Step, " ", step.Action)
			if step.ExitCode != nil {
				summary += fmt.Sprint(" ", *step.ExitCode)
			}
			if step.Error != nil {
				summary += " " + string(step.Error.Code)
			}
			got = append(got, summary)
		}
		equal(t, got, []string{"1 write", "2 exec 3", "3 read not_found"})
		mentions(t, b.ok("timeline", b.id), "sh -c 'exit 3'", "missing")
	})
}

func TestASecondReaderCostsTheFirstNothing(t *testing.T) {
	t.Parallel()
	const size = 8 << 20
	b := shared.cli(t).create()
	slow, err := b.ExecStream(t.Context(), api.Command{Argv: words(fmt.Sprint("head -c ", size, " /dev/zero"))})
	must(t, err)
	fast := b.start("logs", b.id, "1", "-f")
	fast.await("\x00")
	var got strings.Builder
	_, err = slow.Copy(&got, &got)
	must(t, err)
	equal(t, got.Len(), size)
	equal(t, fast.wait().Code, 0)
}

func TestStoppingAPausedSandboxKeepsItsJobsOutput(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		job := b.background("echo hello; exec " + forever)
		eventually(t, "the job has written", func() bool { return b.job(job).OutputBytes > 0 })
		b.ok("pause", b.id)
		b.ok("stop", b.id)
		equal(t, b.ok("logs", b.id, job), "hello\n")
		equal(t, b.job(job).Outcome.ExitCode, api.ExitSignaled+int(syscall.SIGTERM))
	})
}
