package e2e

import (
	_ "embed"
	"flag"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

var (
	//go:embed testdata/meddle.py
	meddleProgram string

	histories = flag.Int("histories", 2, "how many seeds TestRandomHistories tries on each tier")
)

// The model of a sandbox is a plain folder of the host, to which the same was done with
// no snapshot on the way. A sandbox is looked at only once it is restored or forked,
// since opening its files would tell the daemon where to look for changes.
func TestRandomHistories(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		for seed := range *histories {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				fh.t = t
				followHistory(t, fh, seed)
			})
		}
	})
}

func followHistory(t *testing.T, fh cli, seed int) {
	dice := rand.New(rand.NewPCG(uint64(seed), 0))
	// A fork gets a copy of a small tree, and a large one as a lower layer. An overlay
	// parts a lower file from its other names at the first write, which the model does not.
	m := &meddled{box: fh.create(), abilities: [][]string{{"links"}, {"large"}}[seed%2]}
	if fh.tier == api.Native { // gVisor sets no attributes on the host's files, and miscounts their blocks and links
		m.abilities = append(m.abilities, "attributes", "counts")
	}
	for _, action := range dice.Perm(8) {
		m.meddle(dice)
		m.snapshot()
		m.meddle(dice)
		point := m.points[dice.IntN(len(m.points))]
		switch action % 4 {
		case 0, 1:
			was := m.release()
			done, err := m.Rollback(t.Context(), api.Rollback{Ref: point.name})
			must(t, err)
			m.points = append(m.points, restorePoint{done.Undo, was})
			m.past, m.process = point.past, nil
			m.check()
		case 2:
			if action == 2 {
				point = restorePoint{past: m.release()} // as it is now
			}
			copies, err := m.Fork(t.Context(), api.Fork{Ref: point.name})
			must(t, err)
			t.Cleanup(func() { fh.ok("rm", "-f", copies[0].ID) })
			parent := m
			m = &meddled{box: fh.box(copies[0].ID), abilities: m.abilities, past: point.past}
			m.check()
			m.meddle(dice)
			parent.check()
		}
	}
	m.check()
}

// meddled is a sandbox that meddle.py works in.
type meddled struct {
	box
	abilities []string
	process   *call
	past      []string // all the lines that led to its files
	points    []restorePoint
}

type restorePoint struct {
	name string
	past []string
}

func (m *meddled) inside() []string {
	return append(words("exec -i", m.id, "--", "python3", "-Sc", meddleProgram, "files"), m.abilities...)
}

// meddle leaves the process running, with its mappings.
func (m *meddled) meddle(dice *rand.Rand) {
	if m.process == nil {
		m.process = m.start(m.inside()...)
	}
	line := fmt.Sprint(dice.Uint32())
	m.process.send(line + "\n")
	m.process.await("did " + line + ".")
	m.past = append(slices.Clip(m.past), line)
}

// release returns the past of the same files with a new process.
func (m *meddled) release() []string { return append(slices.Clip(m.past), "release") }

func (m *meddled) snapshot() {
	taken, err := m.Snapshot(m.t.Context(), api.SnapshotSpec{})
	must(m.t, err)
	m.t.Cleanup(func() { m.ok("snapshots", "rm", taken.ID) })
	m.points = append(m.points, restorePoint{taken.Name, m.release()})
}

func (m *meddled) check() {
	m.t.Helper()
	model := exec.CommandContext(m.t.Context(), "python3", append(words("-Sc", meddleProgram, m.t.TempDir()), m.abilities...)...)
	model.Stdin = strings.NewReader(strings.Join(m.past, "\n") + "\nlist\n")
	output, err := model.CombinedOutput()
	if err != nil {
		m.t.Fatalf("the model: %v\n%s", err, output)
	}
	want := slices.DeleteFunc(strings.Split(string(output), "\n"), func(line string) bool { return strings.HasPrefix(line, "did ") })
	if got := m.piping("list\n").ok(m.inside()...); got != strings.Join(want, "\n") {
		m.t.Fatalf("after %v, the sandbox has\n%s\nand the model\n%s", m.past, got, strings.Join(want, "\n"))
	}
}
