package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// madeUpHome has toolchains and agents as their installers leave them. Every
// credential in it has the word "classified".
func madeUpHome(t *testing.T) string {
	const node, codex = ".nvm/versions/node/v22.1.0", ".npm-global/lib/node_modules/@o/codex"
	programs := map[string]string{
		node + "/bin/node":                 "#!/bin/sh\necho \"node runs $(realpath \"$1\")\"\n",
		codex + "/cli.js":                  "#!/usr/bin/env node\n",
		".local/share/claude/versions/2.0": "#!/bin/sh\necho claude\n",
		".cargo/bin/cargo":                 "#!/bin/sh\nmkdir \"$RUSTUP_HOME/tmp\" ~/.cargo && echo cargo\n",
		".rustup/toolchains/stable/rustc":  "",
		".local/bin/deploy":                "classified",
	}
	files := map[string]string{}
	for _, name := range []string{node + "/etc/npmrc", codex + "/.env", ".npmrc", ".cargo/credentials.toml", ".claude/.credentials.json", ".ssh/id"} {
		files[name] = "classified"
	}
	home := folderOf(t, files)
	place := func(name string) string {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700))
		return filepath.Join(home, name)
	}
	for name, content := range programs {
		must(t, os.WriteFile(place(name), []byte(content), 0o700))
	}
	must(t, os.Symlink(home+"/.local/share/claude/versions/2.0", place(".local/bin/claude")))
	must(t, os.Symlink("../lib/node_modules/@o/codex/cli.js", place(".npm-global/bin/codex")))
	must(t, os.Chmod(home, 0o700))
	return home
}

func TestToolsAreLentWithoutTheirCredentials(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		home := madeUpHome(t)
		fh = fh.with("HOME="+home, "PATH="+home+"/.nvm/versions/node/v22.1.0/bin:/usr/bin:/bin")
		b := fh.create("--tool", "auto", "--env", "H="+home)
		equal(t, b.diff(), "")
		works := "claude\nnode runs " + home + "/.npm-global/lib/node_modules/@o/codex/cli.js"
		equal(t, b.sh("claude; codex; cargo"), works+"\ncargo")
		equal(t, b.attempt(`grep -rl classified "$H"`, "--user", "root").Stdout, "")
		mentions(t, b.attempt(`touch "$H/.cargo/bin/planted"`, "--user", "root").Stderr, "Read-only")
		mentions(t, b.ok("status", b.id), "cargo: "+home+"/.cargo/bin")

		b.ok("stop", b.id)
		must(t, os.WriteFile(home+"/.npm-global/lib/node_modules/@o/codex/.npmrc", []byte("classified"), 0o600))
		b.ok("start", b.id)
		equal(t, b.fork().sh(`claude; codex; ! grep -rl classified "$H"`), works)
	})
}

func TestAToolIsReachedThroughAClosedHome(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		source := folderOf(t, map[string]string{"hello": "#!/bin/sh\necho hello\n"})
		must(t, os.Chmod(source+"/hello", 0o700))
		created, err := fh.client.Create(t.Context(), api.Spec{Tier: fh.tier, ReadOnly: true, Tools: []api.Tool{
			{Name: "hello", Mounts: []api.Mount{{Source: source, Target: "/root/.hello/bin"}}, Path: []string{"/root/.hello/bin"}},
		}})
		must(t, err)
		b := fh.box(created.ID)
		defer b.ok("rm", b.id)
		equal(t, b.sh("hello"), "hello")
		equal(t, b.diff(), "")
	})
}

func TestAMissingCommandSuggestsItsToolWhichAPoolCanHold(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t).with("HOME=" + madeUpHome(t))
	for _, command := range [][]string{{"claude"}, {"sh", "-c", "claude"}} {
		got := fh.try(append(fh.run("--"), command...)...)
		equal(t, got.Code, api.ExitNotFound)
		mentions(t, got.Stderr, "--tool claude")
	}
	equal(t, strings.Contains(fh.try(fh.run("--", "nosuchprogram")...).Stderr, "--tool"), false)
	fh.refuses(words("run --tool nosuchprogram -- true"), "nosuchprogram")
	equal(t, fh.line(fh.run("--tool", "claude", "--", "claude")...), "claude")

	pool := fh.pool("--size", "1", "--tool", "claude")
	equal(t, fh.claim(pool, true).sh("claude"), "claude")
	fh.claim(pool, true, "--tool", "claude")
	equal(t, fh.claim(pool, false, "--tool", "cargo").sh("claude; cargo"), "claude\ncargo")
}

func TestBadToolsAreRefused(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	for cause, tool := range map[string]api.Tool{
		"state directory": {Mounts: []api.Mount{{Source: fh.home, Target: "/a"}}},
		"read-only":       {Mounts: []api.Mount{{Source: t.TempDir(), Target: "/a", Mode: api.ReadWrite}}},
		"/proc/a":         {Links: map[string]string{"/proc/a": "b"}},
		"/etc/passwd/a":   {Links: map[string]string{"/etc/passwd/a": "b"}},
		"../*":            {Hide: []string{"../*"}},
		"PATH":            {Path: []string{"/a:/b"}},
	} {
		_, err := fh.client.Create(t.Context(), api.Spec{Tools: []api.Tool{tool}})
		if err == nil {
			t.Fatalf("%+v was lent", tool)
		}
		mentions(t, err.Error(), cause)
	}
}
