package e2e

import (
	"archive/tar"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestABadRunNamesItsCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	fh.ok("ls")
	alias := filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(fh.home, alias))
	for flags, cause := range map[string]string{
		"--nosuchflag":                          "--nosuchflag",
		"--memory lots":                         `"lots" for "--memory"`,
		"--memory 1k":                           "at least",
		"--cpus 100000":                         "at most",
		"--timeout soon":                        `"soon" for "--timeout"`,
		"--tier paper":                          `no tier "paper"`,
		"--name a/b":                            `"a/b"`,
		"--ulimit bananas=1":                    `"bananas"`,
		"--env-file /nowhere":                   "/nowhere",
		"--user nosuchuser":                     "nosuchuser",
		"--tier gvisor --user nosuchuser":       "nosuchuser",
		"--image Not::Valid":                    "Not::Valid",
		"--image " + newRegistry(t) + "/absent": "absent",
		"--mount /nowhere:/data":                "/nowhere",
		"--mount /usr:/data:sideways":           "sideways",
		"--mount /usr:/proc/x":                  "/proc/x",
		"--mount /usr:/etc/passwd/x":            "/etc/passwd",
		"--mount " + fh.home + ":/data":         "state directory",
		"--mount " + alias + "/layers:/data":    "state directory",
		"--env V=a\xffb":                        `variable "V" is not UTF-8`,
		"-- rm a\xffb":                          `"a\xffb" is not UTF-8`,
		"--mount /:/data":                       "state directory",
	} {
		fh.refuses(words("run "+flags+" -- true"), cause)
	}
	equal(t, fh.line("ls", "--json"), "[]")
	fh.holdsOnly(t)
}

func TestABadArchiveNamesItsCauseAndLeavesNothing(t *testing.T) {
	t.Parallel()
	fh, outside := ownDaemon(t), t.TempDir()
	escape := strings.Repeat("../", 20) + outside[1:]
	for _, c := range []struct{ archive, cause string }{
		{"", "empty"},
		{noise(api.KiB), "archive"},
		{"\x1f\x8b" + noise(api.KiB), "corrupt"},
		{busyboxRoot(t)[:100_000], "truncated"},
		{tarOf(t, file(escape+"/evil", "")), "outside"},
		{tarOf(t, link(tar.TypeSymlink, "out", escape), file("out/evil", "")), "out/evil"},
		{tarOf(t, link(tar.TypeSymlink, "out", outside), file("out/evil", "")), "out/evil"},
		{tarOf(t, link(tar.TypeLink, "evil", "../../../../etc/passwd")), "outside"},
	} {
		fh.refuses([]string{"image", "import", fileOf(t, c.archive), "bad"}, c.cause)
	}
	equal(t, len(decode[[]api.Image](t, fh.ok("image", "ls", "--json"))), 1)
	for _, pattern := range []string{outside + "/*", fh.home + "/layers/*/*"} {
		left, err := filepath.Glob(pattern)
		must(t, err)
		equal(t, left, nil)
	}

	b := fh.create()
	fh.piping(tarOf(t, file("../tmp/evil", ""))).refuses([]string{"cp", "-", b.id + ":"}, "../tmp/evil")
	fh.piping(noise(api.KiB)).refuses([]string{"cp", "-", b.id + ":"}, "archive")
	equal(t, b.sh("find /workspace /tmp -mindepth 1"), "")
}

func TestABadRequestGetsAnErrorWithItsCode(t *testing.T) {
	t.Parallel()
	b := shared.cli(t).create()
	exec := "/v1/sandboxes/" + b.id + "/exec"
	for _, c := range []struct {
		method, route, body string
		status              int
		code                api.Code
		cause               string
	}{
		{"POST", exec, `{"argv": [`, 400, api.Invalid, "JSON"},
		{"POST", exec, `{"argv": "ls"}`, 400, api.Invalid, "argv"},
		{"POST", exec, `{}`, 400, api.Invalid, "no command"},
		{"POST", exec, `{"argv": ["a\u0000"]}`, 400, api.Invalid, "NUL"},
		{"POST", exec, `{"argv": ["true"], "colour": 1}`, 400, api.Invalid, "colour"},
		{"POST", exec, `{"argv": ["true"], "user": "nosuchuser"}`, 400, api.Invalid, "nosuchuser"},
		{"POST", exec, `{"argv": ["` + strings.Repeat("a", 200_000) + `"]}`, 413, api.TooLarge, "128KiB"},
		{"POST", exec, `{"stdin": "` + strings.Repeat("a", int(api.MaxRequest)) + `"}`, 413, api.TooLarge, "4MiB"},
		{"POST", "/v1/sandboxes", `{"memory": "lots"}`, 400, api.Invalid, "lots"},
		{"GET", exec, "", 405, api.Invalid, "GET"},
		{"GET", "/v1/nowhere", "", 404, api.NotFound, "/v1/nowhere"},
	} {
		got := b.http(c.method, c.route, c.body)
		failure := decode[api.Error](t, got.Body)
		equal(t, []any{c.cause, got.Status, failure.Code}, []any{c.cause, c.status, c.code})
		mentions(t, failure.Message, c.cause)
	}
	equal(t, b.http(http.MethodPost, exec, `{"argv": ["true"]}`).Status, http.StatusOK)
}
