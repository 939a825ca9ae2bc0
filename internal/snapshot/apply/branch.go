package apply

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/fumehood/fumehood/api"
)

// Run runs a command inside the sandbox, in the mount. It fails unless that exits with 0.
type Run func(ctx context.Context, argv []string, stdin string, stdout io.Writer) error

// Bounds on what a sandbox's git may say.
const (
	maxBundle = 4 << 30
	maxAnswer = 1 << 20
)

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// Branch gives the repository at source a new branch, at the sandbox's HEAD. The
// host's git never sees the sandbox's .git: only a pack, which it checks.
func Branch(ctx context.Context, source, branch string, run Run) (api.Applied, error) {
	s, err := openSource(source)
	if err != nil {
		return api.Applied{}, err
	}
	defer s.close()
	g, err := hostGit(s, ".")
	if err != nil {
		return api.Applied{}, err
	}
	objects, err := g.output(ctx, "", "rev-parse", "--git-path", "objects")
	if err != nil {
		return api.Applied{}, api.Errorf(api.Invalid, "%s is not a git repository: %v", source, err).WithHint("apply the files instead")
	}
	ref := "refs/heads/" + branch
	if err := g.checkNew(ctx, branch, ref); err != nil {
		return api.Applied{}, err
	}
	tip, err := ask(ctx, run, "", "git", "rev-parse", "--verify", "HEAD^{commit}")
	if err != nil {
		return api.Applied{}, err
	}
	if !commitID.MatchString(tip) {
		return api.Applied{}, api.Errorf(api.Invalid, "the sandbox's git says that HEAD is %.80q", tip)
	}
	if unreached, err := g.output(ctx, "", "rev-list", "--max-count=1", tip, "--not", "--all"); err == nil && unreached == "" {
		return api.Applied{}, api.Errorf(api.Conflict, "the sandbox has no new commits: %s has %.12s already", source, tip).
			WithHint("commit inside first, or apply the files")
	}
	if err := g.fetch(ctx, run, tip, g.locate(source, objects)); err != nil {
		return api.Applied{}, err
	}
	// The empty old value refuses a branch that was made meanwhile.
	if _, err := g.output(ctx, "", "-c", "core.hooksPath=/dev/null", "update-ref", "-m", "fumehood apply", ref, tip, ""); err != nil {
		return api.Applied{}, api.Errorf(api.Conflict, "cannot make the branch %q: %v", branch, err)
	}
	return api.Applied{Changes: []api.Change{}, HeldBack: []api.HeldBack{}, Branch: branch, Commit: tip}, nil
}

func (g git) checkNew(ctx context.Context, branch, ref string) error {
	if _, err := g.output(ctx, "", "check-ref-format", ref); err != nil || branch == "HEAD" || branch == "@" || strings.HasPrefix(branch, "-") {
		return api.Errorf(api.Invalid, "%.80q is not a name that a branch can have", branch)
	}
	_, missing := g.output(ctx, "", "show-ref", "--verify", "--quiet", ref)
	// The current branch may have no commit yet.
	if current, _ := g.output(ctx, "", "symbolic-ref", "--quiet", "HEAD"); missing == nil || current == ref {
		return api.Errorf(api.Conflict, "%s has a branch %q already", g.dir, branch).WithHint("choose another name")
	}
	return nil
}

// fetch brings over the objects of a commit. "git fetch" would not do: before 2.46
// it checks nothing in a bundle, whatever fetch.fsckObjects says.
func (g git) fetch(ctx context.Context, run Run, tip, objects string) error {
	shared, err := g.sharedCommits(ctx, run)
	if err != nil {
		return err
	}
	bundle, err := os.CreateTemp("", "fumehood-bundle-")
	if err != nil {
		return err
	}
	defer bundle.Close()
	if err := os.Remove(bundle.Name()); err != nil {
		return err
	}
	argv := slices.Concat([]string{"git", "bundle", "create", "-", "HEAD", "--not"}, shared)
	if err := runBounded(ctx, run, argv, "", bundle, maxBundle); err != nil {
		return err
	}
	unpack := func(g git) error {
		pack := bufio.NewReader(io.NewSectionReader(bundle, 0, maxBundle))
		for line := []byte(nil); string(line) != "\n"; { // the header ends with an empty line
			if line, err = pack.ReadSlice('\n'); err != nil {
				return err
			}
		}
		_, err := g.run(ctx, pack, "index-pack", "--stdin", "--strict", "--fix-thin")
		return err
	}

	// First into a folder of its own, so that a bad pack leaves nothing in the repository.
	quarantine, err := os.MkdirTemp("", "fumehood-objects-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(quarantine)
	if err := g.prepareObjects(quarantine, objects); err != nil {
		return err
	}
	trial := g
	trial.env = append(slices.Clip(g.env), "GIT_OBJECT_DIRECTORY="+quarantine)
	if err = unpack(trial); err == nil {
		_, err = trial.output(ctx, "", "rev-list", "--objects", "--quiet", tip+"^{commit}", "--not", "--all")
	}
	if err != nil {
		return cmp.Or[error](ctx.Err(), api.Errorf(api.Damaged, "the sandbox's commits are refused: %v", err))
	}
	return unpack(g)
}

// prepareObjects makes an empty store of objects that also reads another.
func (g git) prepareObjects(dir, other string) error {
	if err := os.Mkdir(filepath.Join(dir, "info"), 0o700); err != nil {
		return err
	}
	err := os.WriteFile(filepath.Join(dir, "info/alternates"), []byte(other+"\n"), 0o600)
	for _, name := range []string{"info/alternates", "info", "."} {
		if err == nil && g.owner != nil {
			err = os.Lchown(filepath.Join(dir, name), int(g.owner.Uid), int(g.owner.Gid))
		}
	}
	return err
}

// sharedCommits returns recent commits of the host that the sandbox has too.
func (g git) sharedCommits(ctx context.Context, run Run) (shared []string, err error) {
	recent, err := g.output(ctx, "", "rev-list", "--max-count=1000", "--all")
	if err != nil || recent == "" {
		return nil, err
	}
	answer, err := ask(ctx, run, recent+"\n", "git", "cat-file", "--batch-check")
	for line := range strings.Lines(answer) {
		if id, rest, _ := strings.Cut(line, " "); strings.HasPrefix(rest, "commit ") && commitID.MatchString(id) {
			shared = append(shared, id)
		}
	}
	return shared, err
}

func ask(ctx context.Context, run Run, stdin string, argv ...string) (string, error) {
	var answer bytes.Buffer
	err := runBounded(ctx, run, argv, stdin, &answer, maxAnswer)
	return strings.TrimSpace(answer.String()), err
}

func runBounded(ctx context.Context, run Run, argv []string, stdin string, to io.Writer, limit api.Size) error {
	bounded := &boundedWriter{to: to, limit: limit}
	err := run(ctx, argv, stdin, bounded)
	if bounded.err != nil || err == nil || ctx.Err() != nil {
		return cmp.Or(bounded.err, err)
	}
	return api.Errorf(api.Conflict, "git %s failed in the sandbox: %v", argv[1], err).
		WithHint("the sandbox needs git, and the mount a repository with a commit; or apply the files")
}

type boundedWriter struct {
	to             io.Writer
	limit, written api.Size
	err            error
}

func (b *boundedWriter) Write(data []byte) (n int, err error) {
	if b.written += api.Size(len(data)); b.written > b.limit {
		b.err = api.Errorf(api.TooLarge, "the sandbox's git wrote over %v", b.limit)
	}
	if b.err == nil {
		n, b.err = b.to.Write(data)
	}
	return n, b.err
}
