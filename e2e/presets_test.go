package e2e

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// mirrorPassword is in the machine's settings, and must not get into a sandbox.
const mirrorPassword = "operators-password"

type texts = map[string]string

// mirror serves files by path over TLS. In them, "{url}" is its own address.
func mirror(t *testing.T, name string, files texts) *mock {
	return httpsMock(t, name, func(w http.ResponseWriter, r *http.Request) {
		content, found := files[r.URL.Path]
		if !found {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, strings.ReplaceAll(content, "{url}", "https://"+r.Host))
	})
}

func (m *mock) urlWithPassword(path string) string {
	return "https://ci:" + mirrorPassword + "@" + m.host() + path
}

// withPreset makes a sandbox on a daemon whose package clients have these
// variables, and checks that it can neither upload nor learn the password.
func withPreset(fh cli, preset string, env []string, mirrors ...*mock) box {
	t := fh.t
	t.Helper()
	flags := []string{"--allow", preset}
	for _, m := range mirrors {
		flags = m.known(flags...)
	}
	b := ownDaemon(t).on(fh.tier).with(env...).with("PATH=/usr/local/go/bin:/usr/local/bin:/usr/bin:/bin").create(flags...)
	for _, m := range mirrors {
		for _, upload := range []string{"-X PUT", "-d leak", "-X GET -d leak"} {
			denied(t, b.attempt("curl -sS "+upload+" "+m.url("/upload")), api.DeniedNetwork, m.name)
		}
		equal(t, len(m.seen()), 0)
	}
	if all := b.sh("env; cat /dev/fumehood/*") + b.ok("status", b.id, "--json") + b.read("fumehoodd.log"); strings.Contains(all, mirrorPassword) {
		t.Error("the password got out")
	}
	return b
}

func zipOf(t *testing.T, files texts) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for name, content := range files {
		file, err := archive.Create(name)
		must(t, err)
		_, err = io.WriteString(file, content)
		must(t, err)
	}
	must(t, archive.Close())
	return data.String()
}

func TestPipInstallsFromTheMachinesMirror(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		const wheel = "/files/greet-1.0-py3-none-any.whl"
		index := mirror(t, "wheels.test", texts{
			"/simple/greet/": `<!DOCTYPE html><a href="` + wheel + `">greet</a>`,
			wheel: zipOf(t, texts{
				"greet.py":                     "print('hello from pip')",
				"greet-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n",
				"greet-1.0.dist-info/WHEEL":    "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
				"greet-1.0.dist-info/RECORD":   "",
			}),
		})
		settings := fileOf(t, "[global]\nindex-url = "+index.urlWithPassword("/simple"))
		b := withPreset(fh, "@pip", []string{"PIP_CONFIG_FILE=" + settings}, index)
		equal(t, b.sh("python3 -m pip install -q --target . greet; python3 -m greet"), "hello from pip")
	})
}

// npmPackage returns what a registry serves of a package that prints its name.
func npmPackage(t *testing.T, name string) texts {
	var data bytes.Buffer
	compressed := gzip.NewWriter(&data)
	archive := tar.NewWriter(compressed)
	for file, content := range (texts{"package.json": fmt.Sprintf(`{"name": %q, "version": "1.0.0"}`, name), "index.js": fmt.Sprintf("console.log(%q)", name)}) {
		must(t, archive.WriteHeader(&tar.Header{Name: "package/" + file, Mode: 0o644, Size: int64(len(content))}))
		_, err := io.WriteString(archive, content)
		must(t, err)
	}
	must(t, archive.Close())
	must(t, compressed.Close())
	return texts{
		"/1.tgz": data.String(),
		"/" + name: fmt.Sprintf(`{"name": %[1]q, "dist-tags": {"latest": "1.0.0"},
			"versions": {"1.0.0": {"name": %[1]q, "version": "1.0.0", "dist": {"tarball": "{url}/1.tgz"}}}}`, name),
	}
}

func TestNpmInstallsFromTheMachinesRegistries(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		plain, scoped := mirror(t, "modules.test", npmPackage(t, "greet")), mirror(t, "acme.test", npmPackage(t, "@acme/wave"))
		settings := fileOf(t, "registry="+plain.urlWithPassword("/")+"\n@acme:registry="+scoped.url("/"))
		b := withPreset(fh, "@npm", []string{"npm_config_userconfig=" + settings}, plain, scoped)
		equal(t, b.sh(`npm install greet @acme/wave >&2; node -e 'require("greet"); require("@acme/wave")'`), "greet\n@acme/wave")
	})
}

func TestGoDownloadsFromTheMachinesProxy(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		const module, source = "corp.test/greet", "package greet"
		proxy := mirror(t, "gomods.test", texts{
			"/" + module + "/@v/v1.0.0.info": `{"Version": "v1.0.0"}`,
			"/" + module + "/@v/v1.0.0.mod":  "module " + module,
			"/" + module + "/@v/v1.0.0.zip":  zipOf(t, texts{module + "@v1.0.0/greet.go": source}),
		})
		b := withPreset(fh, "@go", []string{"GOPROXY=" + proxy.urlWithPassword(""), "GOSUMDB=off"}, proxy)
		equal(t, b.sh("go mod download "+module+"@v1.0.0; cat ~/go/pkg/mod/"+module+"@v1.0.0/greet.go"), source)
	})
}

// signedArchive returns the files of a Debian archive with one package, and its key.
func signedArchive(t *testing.T) (files texts, keyring string) {
	dir := folderOf(t, texts{"greet/opt/greet": "hello from apt", "greet/DEBIAN/control": greetControl})
	home := filepath.Join(dir, "gpg")
	must(t, os.Mkdir(home, 0o700))
	run := func(script, input string) string {
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", script)
		cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stderr = dir, append(cmd.Environ(), "GNUPGHOME="+home), strings.NewReader(input), t.Output()
		output, err := cmd.Output()
		must(t, err)
		return string(output)
	}
	deb := run("dpkg-deb --root-owner-group --build greet greet.deb >&2; cat greet.deb", "")
	packages := fmt.Sprintf("%sFilename: greet.deb\nSize: %d\nSHA256: %x\n", greetControl, len(deb), sha256.Sum256([]byte(deb)))
	release := fmt.Sprintf("Date: Sat, 01 Jan 2022 00:00:00 UTC\nSHA256:\n %x %d Packages\n", sha256.Sum256([]byte(packages)), len(packages))
	signed := run(`trap 'gpgconf --kill gpg-agent' EXIT
		gpg -q --batch --passphrase '' --quick-generate-key archive@debs.test ed25519 sign never </dev/null
		gpg -q --export -o key.gpg; gpg -q --clearsign`, release)
	return texts{"/./InRelease": signed, "/./Packages": packages, "/greet.deb": deb}, filepath.Join(dir, "key.gpg")
}

const greetControl = "Package: greet\nVersion: 1.0\nArchitecture: all\nMaintainer: Nobody <archive@debs.test>\nDescription: greets\n"

func TestAptInstallsFromTheMachinesSources(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		files, keyring := signedArchive(t)
		archive := mirror(t, "debs.test", files)
		etc := folderOf(t, texts{"sources.list": fmt.Sprintf("deb [signed-by=%s] %s ./\n", keyring, archive.urlWithPassword("/"))})
		b := withPreset(fh, "@apt", []string{"APT_CONFIG=" + fileOf(t, fmt.Sprintf("Dir::Etc %q; Dir::Cache %[1]q;", etc))}, archive)
		if said := b.sh("sudo apt-get update 2>&1; apt-get download greet 2>&1"); strings.Contains(said, "W: ") {
			t.Errorf("apt warns:\n%s", said)
		}
		equal(t, b.sh("ls *.deb; sudo apt-get install -y greet >&2; cat /opt/greet"), "greet_1.0_all.deb\nhello from apt")
	})
}
