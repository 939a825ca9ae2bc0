package e2e

import (
	"context"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

func TestACommandSurvivesTheDaemon(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		const script = `echo before; read line; echo "$line" >&2; echo after; exit 7`
		b := fh.create()
		for _, args := range [][]string{b.script(script, "-i"), fh.run("-i", "--", "sh", "-c", script)} {
			call := fh.start(args...)
			call.await("before")
			fh.crash(t)
			call.send("meanwhile\n")
			equal(t, call.wait(), reply{Code: 7, Stdout: "before\nafter\n", Stderr: "meanwhile\n"})
		}
		equal(t, decode[[]api.Step](t, b.ok("timeline", b.id, "--json"))[0].ExitCode, new(7))
		fh.holdsOnly(t, b.id)
	})
}

func TestNoByteIsLostWithTheDaemon(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		const piece = 5 * api.MiB / 2 // more than the guest keeps
		data := noise(3 * piece)
		for _, args := range [][]string{fh.create().script("cat", "-i"), fh.run("-i", "--", "cat")} {
			call := fh.start(args...)
			// Each crash comes with data under way in both directions.
			for rest := data; len(rest) > int(piece); rest = rest[piece:] {
				call.send(rest[:piece])
				fh.crash(t)
			}
			call.send(data[len(data)-int(piece):])
			must(t, call.input.Close())
			got := call.wait()
			equal(t, []any{got.Code, got.Stderr}, []any{0, ""})
			sameBytes(t, got.Stdout, data)
		}
	})
}

func TestAJobThatEndsWithNoDaemonKeepsItsResult(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		dir := t.TempDir()
		b := fh.create("--mount", dir+":/workspace:rw")
		id := b.background("until test -e go; do sleep 0.01; done; seq 100000; unshare --user true 2>/dev/null; touch done; exit 4")
		fh.crash(t)
		must(t, os.WriteFile(dir+"/go", nil, 0o644))
		eventually(t, "the job is done", func() bool {
			_, err := os.Stat(dir + "/done")
			return err == nil
		})

		result := b.result("attach", b.id, id)
		equal(t, []any{result.ExitCode, strings.Count(result.Stdout, "\n")}, []any{4, 100000})
		denied(t, result, api.DeniedSyscall, "unshare")
	})
}

func TestAKilledKeeperCostsProcessesAndNoFiles(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		running, paused := fh.create(), fh.create()
		for _, b := range []box{running, paused} {
			b.sh("echo kept > f")
		}
		fh.ok("pause", paused.id)
		call := fh.start(running.script("echo ready; " + forever)...)
		call.await("ready")
		fh.keeper(t).kill()
		equal(t, call.wait().Code, api.ExitFailed)

		for _, b := range []box{running, paused} {
			eventually(t, "the sandbox shows as stopped", func() bool { return b.status().State == api.Stopped })
			fh.ok("start", b.id)
			equal(t, b.sh("cat f"), "kept")
		}
	})
}

// A saboteur kills the daemon, or its keeper, partway through calls.
type saboteur struct {
	cli
	random *rand.Rand
	plain  *client.Client // it starts no daemon
}

// during makes a call, and kills the victims at a random moment within span.
func (s saboteur) during(span time.Duration, victims []process, call func(context.Context) error) error {
	killed := make(chan struct{})
	time.AfterFunc(time.Duration(s.random.Float64()*float64(span)), func() {
		defer close(killed)
		for _, victim := range victims {
			victim.kill()
		}
	})
	err := call(s.t.Context())
	<-killed
	eventually(s.t, "the victims are dead", func() bool { return !slices.ContainsFunc(victims, process.alive) })
	s.client.Close()
	s.plain.Close()
	return err
}

// victims are mostly the daemon, at times the keeper, and at times both.
func (s saboteur) victims(round int) []process {
	s.ok("run", "--", "true") // now there are both
	daemon, keeper := s.process(s.t), s.keeper(s.t)
	s.noteCgroups()
	return [][]process{{daemon}, {daemon}, {keeper}, {daemon}, {keeper, daemon}}[round%5]
}

// survivors checks that each listed sandbox works, and that nothing else is left.
func (s saboteur) survivors() []string {
	s.t.Helper()
	s.ok("run", "--", "true") // a daemon that has lost its keeper starts another
	ids := strings.Fields(s.ok("ls", "-q"))
	for _, id := range ids {
		s.ok("start", id)
		s.ok("exec", id, "--", "true")
	}
	s.holdsOnly(s.t, ids...)
	return ids
}

func TestAKillAtAnyMomentLeavesNothingStray(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		plain, err := client.New(client.Config{Socket: fh.socket()})
		must(t, err)
		s := saboteur{fh, rand.New(rand.NewPCG(1, 2)), plain}
		var id string
		create := func(ctx context.Context, round int) error {
			spec := api.Spec{Tier: fh.tier}
			if os.Geteuid() == 0 && round%2 == 1 {
				spec.Disk = 16 * api.MiB // for its loop device
			}
			created, err := plain.Create(ctx, spec)
			id = created.ID
			return err
		}
		remove := func(ctx context.Context) error { return plain.Box(id).Remove(ctx) }

		for round := range map[api.Tier]int{api.Native: 15, api.GVisor: 5, api.MicroVM: 3}[fh.tier] {
			// An undisturbed pair of calls shows how long each takes here.
			victims, began := s.victims(round), time.Now()
			must(t, create(t.Context(), round))
			creating := time.Since(began)
			spare := id
			began = time.Now()
			must(t, remove(t.Context()))
			removing := time.Since(began)

			err := s.during(creating, victims, func(ctx context.Context) error { return create(ctx, round) })
			left := s.survivors()
			if slices.Contains(left, spare) || (err == nil && !slices.Contains(left, id)) {
				t.Fatalf("round %d: removed %s and created %s, but have %q", round, spare, id, left)
			}

			victims = s.victims(round)
			if len(left) > 0 {
				id = left[0]
			} else {
				must(t, create(t.Context(), round))
			}
			err = s.during(removing, victims, remove)
			if left = s.survivors(); err == nil && len(left) > 0 {
				t.Fatalf("round %d: removed %s, but have %q", round, id, left)
			}
			s.ok("rm", "-f", id)
		}
	})
}

func TestASandboxThatCannotBeRecoveredCanStillBeRemoved(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	broken, sound := fh.create(), fh.create()
	fh.ok("daemon", "stop")
	must(t, os.WriteFile(fh.home+"/sandboxes/"+broken.id+"/timeline.jsonl", []byte(`{"format":99}`+"\n"), 0o600))
	equal(t, sound.sh("echo fine"), "fine")
	mentions(t, broken.status().Reason, "format 99")
	fh.ok("rm", broken.id)
}

func TestAKilledKeeperLeavesNoPausedProcessUnprivileged(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	b := fh.create()
	b.background(forever)
	fh.ok("pause", b.id)
	keeper := fh.keeper(t)
	inside := descendants(int(keeper))
	keeper.kill()
	eventually(t, "its processes are gone", func() bool { return len(inside) > 1 && !slices.ContainsFunc(inside, process.alive) })
}
