package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/snapshot/diff/difftest"
)

// cowProject returns a git repository with one commit, and a sandbox that has a copy of it.
func cowProject(fh cli, flags ...string) (string, box) {
	fh.t.Helper()
	dir := folderOf(fh.t, map[string]string{"a": "old\n", "b": "old\n", "src/c": "old\n", ".gitignore": "*.log\n.env\n", ".env": "secret"})
	difftest.Sh(fh.t, dir, "git init -qb main; git add .; git commit -qm first")
	return dir, fh.create(append(flags, "--mount", dir+":/workspace:cow")...)
}

func TestACowMountAndItsSourceAreApart(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir, b := cowProject(fh, "--hide", ".env")
		difftest.Sh(t, dir, "echo host | tee b later")
		before := difftest.Files(t, dir)
		equal(t, b.sh("cat b; ls -A; git status --short"), "old\n.git\n.gitignore\na\nb\nsrc")
		equal(t, b.ok("diff", b.id), "")

		b.sh("echo new | tee a x.log; mv src lib; touch b")
		difftest.SameFiles(t, difftest.Files(t, dir), before)
		equal(t, b.ok("diff", b.id), "M /workspace/a\nA /workspace/lib/c\nD /workspace/src/c\n")
		mentions(t, b.ok("diff", b.id, "--ignored"), "A /workspace/x.log")
	})
}

func TestGitAppliesTheDiffOfACowMount(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir, b := cowProject(fh)
		b.sh(`printf new >> a; chmod +x b; rm -r src; ln -s a src; printf '\0\377' > 'a "binary"'; touch empty`)
		difftest.Sh(t, dir, "git apply "+fileOf(t, b.ok("diff", b.id, "--patch")))
		const describe = "git add -A; git write-tree"
		equal(t, difftest.Sh(t, dir, describe), b.sh(describe))
	})
}

func TestApplyWritesAllOrChosenChanges(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir, b := cowProject(fh)
		b.sh("mkdir new; echo new | tee a b x.log; sudo touch new/roots; rm -r src")
		equal(t, b.ok("apply", b.id, "a", "--dry-run"), "M /workspace/a\n")
		equal(t, contentOf(t, dir+"/a"), "old\n")
		applied := decode[api.Applied](t, b.ok("apply", b.id, "a", "--json"))
		equal(t, contentOf(t, dir+"/a")+contentOf(t, dir+"/b")+contentOf(t, applied.Backup+"/workspace/a"), "new\nold\nold\n")

		difftest.Sh(t, dir, "echo host > b")
		before := difftest.Files(t, dir)
		b.refuses(words("apply", b.id), dir+"/b", "changed on the host")
		difftest.SameFiles(t, difftest.Files(t, dir), before)

		difftest.Sh(t, dir, "git checkout -q b")
		b.ok("stop", b.id)
		equal(t, b.ok("apply", b.id), "M /workspace/b\nA /workspace/new/roots\nD /workspace/src/c\n")
		equal(t, difftest.Sh(t, dir, "ls"), "a\nb\nnew")
		equal(t, ownerOf(t, dir+"/new/roots"), os.Getuid())

		b.ok("rollback", b.id, "@0")
		b.ok("apply", b.id)
		equal(t, difftest.Sh(t, dir, "ls; git status --short"), "a\nb\nsrc")
	})
}

func TestApplyHoldsBackWhatTheHostWouldRun(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir, b := cowProject(fh, "--hide", ".env")
		b.sh("mkdir -p .git/hooks; echo new | tee .git/hooks/pre-commit .env a; git config core.pager x; chmod 4755 a; ln -s /etc out")
		got := b.try("apply", b.id, "--ignored")
		equal(t, []any{got.Code, got.Stdout}, []any{0, "M /workspace/a\n"})
		mentions(t, got.Stderr, "/workspace/.git/hooks/pre-commit", "/workspace/.git/config", "/workspace/.env", "setuid", "/workspace/out")
		equal(t, difftest.Sh(t, dir, "ls; find . -name pre-commit; git config core.pager || stat -c %a a"), "a\nb\nsrc\n755")

		equal(t, b.ok("apply", b.id, ".git/hooks/pre-commit", ".env"), "A /workspace/.git/hooks/pre-commit\n")
		equal(t, contentOf(t, dir+"/.git/hooks/pre-commit")+contentOf(t, dir+"/.env"), "new\nsecret")
	})
}

func TestApplyBringsCommitsOverAsABranch(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir, b := cowProject(fh)
		b.refuses(words("apply --branch agent", b.id), "no new commits")
		tip := b.sh("echo new > a; git -c user.name=a -c user.email=a@example.com commit -qam second; git rev-parse HEAD")
		b.refuses(words("apply --branch main", b.id), "already")
		b.ok("stop", b.id)
		equal(t, b.line("apply", b.id, "--branch", "agent"), "agent "+tip)
		equal(t, difftest.Sh(t, dir, "git fsck --no-dangling; git show agent:a; cat a; git status -sb"), "new\nold\n## main")
	})
}

func TestARunThatChangedACowMountIsKept(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		dir := folderOf(t, map[string]string{"f": "old\n"})
		run := func(script string) []string {
			return fh.run("--mount", dir+":/workspace:cow", "--", "sh", "-c", script)
		}
		equal(t, fh.try(run("cat f; touch f /tmp/elsewhere")...), reply{Stdout: "old\n"})

		got := fh.try(run("echo new > f; exit 3")...)
		_, advice, found := strings.Cut(got.Stderr, "fumehood diff ")
		equal(t, []any{got.Code, found, contentOf(t, dir+"/f")}, []any{3, true, "old\n"})
		id := strings.Fields(advice)[0]
		defer fh.ok("rm", id)
		mentions(t, fh.ok("diff", id, "--patch"), "-old\n+new\n")
		fh.ok("apply", id)
		equal(t, contentOf(t, dir+"/f"), "new\n")
	})
}

func TestADaemonKilledDuringAnApplyLeavesNoMix(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		const count = 1500
		files := map[string]string{}
		for i := range count {
			files[fmt.Sprintf("f%04d", i)] = "old\n"
		}
		dir := folderOf(t, files)
		b := fh.create("--mount", dir+":/workspace:cow")
		b.sh("for f in f*; do echo new > $f; done")
		contents := func() string { return difftest.Sh(t, dir, "ls -A | wc -l; cat f* | sort -u") }
		whole := func(content string) string { return fmt.Sprintf("%d\n%s", count, content) }

		staging := func() bool { stages, _ := filepath.Glob(dir + "/.fumehood-apply-*"); return len(stages) > 0 }
		swapping := func() bool { first, _ := os.ReadFile(dir + "/f0000"); return string(first) != "old\n" }
		for _, begun := range []func() bool{staging, swapping} {
			call := fh.start("apply", b.id)
			for !begun() && !call.hasEnded() {
				runtime.Gosched() // with a pause, the moment would pass
			}
			fh.crash(t)
			call.wait()
			fh.ok("ls")
			if got := contents(); got != whole("old") && got != whole("new") {
				t.Fatalf("the source has %q", got)
			}
		}
		fh.ok("apply", b.id)
		equal(t, contents(), whole("new"))
	})
}
