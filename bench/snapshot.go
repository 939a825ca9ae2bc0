package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/client"
)

// The scripts that make $1 folders of 100 files, and change 10 files to say $1.
// They use only the shell's own commands, but for mkdir.
const (
	fillScript   = `for d in $(seq $1); do mkdir $d; f=0; while [ $f -lt 100 ]; do echo "file $f of $d" >$d/$f; f=$((f+1)); done; done`
	changeScript = `for f in 1/1 1/2 2/3 2/4 3/5 3/6 4/7 4/8 5/9 5/0; do echo "$f at $1" >$f; done`
)

// project is a folder in which those scripts run.
type project struct {
	client.Box
	run   func(script, argument string) error
	edits int
}

func (p *project) change() error {
	p.edits++
	return p.run(changeScript, fmt.Sprintf("%p %d", p, p.edits)) // which no snapshot has yet
}

// newProject makes a sandbox write its own files.
func (l *lab) newProject(checkpoint api.Checkpoints, files int) (*project, error) {
	box, err := l.createAndRun(api.Spec{Checkpoint: checkpoint})
	if err != nil {
		return nil, err
	}
	p := &project{Box: box, run: func(script, argument string) error {
		result, err := box.Exec(l.ctx, api.Command{Argv: []string{"sh", "-ec", script, "sh", argument}})
		if err == nil && (result.ExitCode != 0 || len(result.Denials) > 0) {
			err = fmt.Errorf("a script ended as %+v", result)
		}
		return err
	}}
	return p, p.run(fillScript, strconv.Itoa(files/100))
}

// newRepository is the same on the host, and returns the work of a commit.
func (l *lab) newRepository(files int) (_ *project, commit func() error, err error) {
	const (
		git          = "GIT_CONFIG_GLOBAL=/dev/null git -c gc.auto=0 -c user.name=bench -c user.email=bench@example.com"
		commitScript = git + " add -A && " + git + " commit -qm step"
	)
	dir, err := os.MkdirTemp(l.dir, "repository")
	p := &project{run: func(script, argument string) error {
		return l.command("sh", "-ec", `cd "$2"; `+script, "sh", argument, dir)()
	}}
	if err == nil {
		err = p.run(fillScript+"; "+git+" init -qb main; "+commitScript, strconv.Itoa(files/100))
	}
	return p, func() error { return p.run(commitScript, "") }, err
}

func checkpoint(l *lab) (rows []row, err error) {
	defer func() { err = errors.Join(err, l.removeAll()) }()
	large, largeErr := l.newProject(api.EveryStep, 50_000)
	small, smallErr := l.newProject(api.EveryStep, 500)
	plain, plainErr := l.newProject("", 500)
	repository, commit, err := l.newRepository(50_000)
	if err := errors.Join(largeErr, smallErr, plainErr, err); err != nil {
		return nil, err
	}
	syscall.Sync()
	ours, peer, err := alternate(30, large.change, repository.change, commit)
	if err != nil {
		return nil, err
	}
	rows = []row{{
		work: "A step that changes 10 of 50,000 files, with its checkpoint", ours: ms(ours.median()), peer: "git add and commit " + ms(peer.median()),
		figure: float64(peer.median()) / float64(ours.median()), target: 20, atLeast: true, unit: "x",
	}}
	var without samples
	ours, peer, err = alternate(200, large.change, func() error { return without.time(plain.change) }, small.change)
	if err != nil {
		return nil, err
	}
	return append(rows, ratio("That checkpoint alone", ours.median()-without.median(), "among 500", peer.median()-without.median(), 2)...), nil
}

// lateSteps lets steps 1,000 and on take turns with steps 6 to 15 of new sandboxes.
func lateSteps(l *lab) (rows []row, err error) {
	defer func() { err = errors.Join(err, l.removeAll()) }()
	aged := func(step int) (*project, error) {
		p, err := l.newProject(api.EveryStep, 500) // in two steps
		for i := 3; i < step && err == nil; i++ {
			err = p.change()
		}
		return p, err
	}
	old, err := aged(1000)
	var late, early samples
	for round := 0; round < 20 && err == nil; round++ {
		var young *project
		young, err = aged(6)
		for i := 0; i < 10 && err == nil; i++ {
			err = errors.Join(late.time(old.change), early.time(young.change))
		}
	}
	if err != nil {
		return nil, err
	}
	// Two medians of the very same work differ by a few percent.
	return ratio("Step 1,000, with its checkpoint", late.median(), "step 10", early.median(), 1.1), nil
}

func rollbackAndFork(l *lab) (rows []row, err error) {
	defer func() { err = errors.Join(err, l.removeAll()) }()
	runc, runcErr := l.runcRun()
	p, err := l.newProject(api.EveryStep, 50_000)
	if err := errors.Join(err, runcErr); err != nil {
		return nil, err
	}
	start, err := p.Snapshot(l.ctx, api.SnapshotSpec{})
	if err != nil {
		return nil, err
	}
	syscall.Sync()
	ours, peer, err := alternate(50, func() error {
		if _, err := p.Rollback(l.ctx, api.Rollback{Ref: start.ID}); err != nil {
			return err
		}
		return l.runTrue(p.Box)
	}, p.change, runc)
	if err != nil {
		return nil, err
	}
	rows = ratio("Roll back 10 of 50,000 files, run true", ours.median(), "runc run", peer.median(), 1)

	var copied client.Box
	fork := func() error {
		copies, err := p.Fork(l.ctx, api.Fork{})
		if err != nil {
			return err
		}
		copied = l.client.Box(copies[0].ID)
		return l.runTrue(copied)
	}
	// The first fork unpacks the files, and all later ones share them.
	var first samples
	shared, err := l.growth(func() error { return first.time(fork) })
	if err != nil {
		return nil, err
	}
	syscall.Sync()
	ours, peer, err = alternate(50, fork, func() error { return errors.Join(copied.Remove(l.ctx), p.change()) }, runc)
	if err != nil {
		return nil, err
	}
	rows = append(rows, ratio(fmt.Sprintf("Fork after such a change, run true (the first fork: %.1f s)", first.total().Seconds()), ours.median(), "runc run", peer.median(), 1)...)

	const count = 100
	added, err := l.growth(func() error {
		_, err := p.Fork(l.ctx, api.Fork{Count: count})
		return err
	})
	return append(rows, row{
		work: fmt.Sprintf("Disk of each of 100 more forks (the first: %.0f MB)", shared), ours: fmt.Sprintf("%.0f kB", added*1000/count),
		peer: "none", figure: added / count, target: 1, unit: " MB",
	}), err
}

// growth returns the megabytes of disk that work adds to the state directory. What
// is being removed meanwhile does not count against them.
func (l *lab) growth(work func() error) (megabytes float64, err error) {
	blocks := func() (map[string]int64, error) {
		found := map[string]int64{}
		return found, filepath.WalkDir(l.dir+"/home", func(path string, _ fs.DirEntry, err error) error {
			var stat syscall.Stat_t
			if err == nil {
				err = syscall.Lstat(path, &stat)
			}
			if found[path] = stat.Blocks; errors.Is(err, fs.ErrNotExist) {
				return nil
			}
			return err
		})
	}
	before, beforeErr := blocks()
	workErr := work()
	after, err := blocks()
	for path, count := range after {
		megabytes += float64(max(count-before[path], 0)) * 512 / 1e6
	}
	return megabytes, errors.Join(beforeErr, workErr, err)
}
