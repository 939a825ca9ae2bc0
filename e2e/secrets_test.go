package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

// credential is a stored secret, with the value that only the test and its mocks know.
type credential struct {
	api.Secret
	value string
}

// storeSecret picks a name of its own, since tests share a daemon.
func (c cli) storeSecret(flags ...string) credential {
	c.t.Helper()
	return c.setSecret("KEY_"+rand.Text()[:8], flags...)
}

func (c cli) setSecret(name string, flags ...string) credential {
	c.t.Helper()
	value := "sk/" + rand.Text() + "+&"
	c.piping(value + "\n").ok(words("secret set "+name, flags...)...)
	stored := decode[[]api.Secret](c.t, c.ok("secret", "ls", "--json"))
	return credential{stored[slices.IndexFunc(stored, func(s api.Secret) bool { return s.Name == name })], value}
}

// bearer is a command that sends the secret's variable to a URL.
func (k credential) bearer(url string) string {
	return fmt.Sprintf(`curl -sS -H "Authorization: Bearer $%s" %s`, k.Name, url)
}

// lastAuthorization is that of the newest request to reach the mock.
func (m *mock) lastAuthorization(t *testing.T) string {
	t.Helper()
	seen := m.seen()
	if len(seen) == 0 {
		t.Fatalf("no request reached %s", m.name)
	}
	return seen[len(seen)-1].Header.Get("Authorization")
}

// echoAuthorization repeats it in a header, and in a body that comes a byte at
// a time. On /gzip that is compressed, and on /base64 it is encoded.
func echoAuthorization(w http.ResponseWriter, r *http.Request) {
	text, body, flush := r.Header.Get("Authorization"), io.Writer(w), func() error { return nil }
	w.Header().Set("X-Echo", text)
	w.Header().Set("Content-Type", "text/plain")
	switch r.URL.Path {
	case "/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		body, flush = packer, packer.Flush
	case "/base64":
		text = base64.StdEncoding.EncodeToString([]byte(text))
	}
	for _, b := range []byte(text + "\n") {
		if _, err := body.Write([]byte{b}); errors.Join(err, flush(), http.NewResponseController(w).Flush()) != nil {
			return
		}
	}
}

func TestASecretGoesOnlyToItsHosts(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		bound, other := httpsMock(t, "api.test", nil), httpsMock(t, "other.test", nil)
		key := fh.storeSecret("--host", bound.name)
		b := fh.create(slices.Concat(bound.allowed("--secret", key.Name), other.allowed("--inspect", other.host()))...)
		equal(t, b.sh("printenv "+key.Name), key.Placeholder)

		equal(t, b.sh(key.bearer(bound.url("/?key=$"+key.Name))), "hello from api.test")
		equal(t, bound.lastAuthorization(t), "Bearer "+key.value)
		equal(t, bound.seen()[0].URL.RawQuery, "key="+key.Placeholder)
		b.sh(key.bearer(other.url("/")))
		equal(t, other.lastAuthorization(t), "Bearer "+key.Placeholder)

		requests := b.events(api.Request)
		equal(t, [][]string{requests[0].Secrets, requests[1].Secrets}, [][]string{{key.Name}, nil})

		unallowed := fh.result(fh.run(bound.known("--secret", key.Name, "--", "sh", "-c", key.bearer(bound.url("/")))...)...)
		denied(t, unallowed, api.DeniedNetwork, "--allow")
		fh.refuses(fh.run("--secret", "NO_SUCH_KEY", "--", "true"), "NO_SUCH_KEY", "secret set")
	})
}

func TestAnEchoedSecretComesBackAsItsPlaceholder(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", echoAuthorization)
		key := fh.storeSecret("--host", m.name)
		b := fh.create(m.allowed("--secret", key.Name)...)
		for _, how := range []string{"/ --http1.1", "/ --http2", "/gzip --compressed", "/gzip --http1.1"} {
			equal(t, b.sh(key.bearer(m.url(how))+" -w '%header{x-echo}'"), "Bearer "+key.Placeholder+"\nBearer "+key.Placeholder)
			equal(t, m.lastAuthorization(t), "Bearer "+key.value)
		}
		equal(t, b.sh(fmt.Sprintf(`curl -sS -u "me:$%s" %s | cut -d' ' -f2 | base64 -d`, key.Name, m.url("/"))), "me:"+key.Placeholder)
	})
}

func TestEventsFlowFromASecretsHost(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		seen := make(chan struct{})
		m := httpsMock(t, "api.test", func(w http.ResponseWriter, r *http.Request) {
			_, _ = fmt.Fprint(w, "data: first\n\n")
			w.(http.Flusher).Flush()
			select {
			case <-seen:
				_, _ = fmt.Fprintf(w, "data: %s\n\n", r.Header.Get("Authorization"))
			case <-r.Context().Done():
			}
		})
		key := fh.storeSecret("--host", m.name)
		call := fh.start(fh.run(m.allowed("--secret", key.Name, "--", "sh", "-c", key.bearer(m.url("/"))+" -N")...)...)
		call.await("data: first\n\n")
		close(seen)
		equal(t, call.wait().Stdout, "data: first\n\ndata: Bearer "+key.Placeholder+"\n\n")
	})
}

// gitMock serves /repo.git to whoever has the password. It has so many branches
// that git compresses its request for them.
func gitMock(t *testing.T, password string) *mock {
	root := t.TempDir()
	var history strings.Builder
	for i := range 40 {
		fmt.Fprintf(&history, "commit refs/heads/b%d\ncommitter A <a@git.test> 0 +0000\ndata 0\nM 644 inline file\ndata <<END\non branch %[1]d\nEND\n\n", i)
	}
	setUp := exec.Command("sh", "-ec", "git init -q --bare -b b7 repo.git; git -C repo.git fast-import --quiet; command -v git")
	setUp.Dir, setUp.Stdin = root, strings.NewReader(history.String())
	git, err := setUp.Output()
	must(t, err)
	backend := &cgi.Handler{Path: strings.TrimSpace(string(git)), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"}}
	return httpsMock(t, "git.test", func(w http.ResponseWriter, r *http.Request) {
		if _, given, _ := r.BasicAuth(); given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

func (k credential) clone(m *mock) string {
	return fmt.Sprintf(`git clone -q "https://me:$%s@%s/repo.git" && cat repo/file && git -C repo branch -r | grep -c '^  origin/b'`, k.Name, m.host())
}

func TestGitClonesWithAPlaceholderForItsPassword(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		key := fh.storeSecret("--host", "git.test", "--exclusive")
		m := gitMock(t, key.value)
		equal(t, fh.create(m.allowed("--secret", key.Name)...).sh(key.clone(m)), "on branch 7\n40")
		if !slices.ContainsFunc(m.seen(), func(r *http.Request) bool { return r.Header.Get("Content-Encoding") == "gzip" }) {
			t.Error("no request had a gzip body")
		}
	})
}

func TestALoginFormGetsAPasswordThatTheSandboxNeverSees(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		key := fh.storeSecret("--host", "shop.test", "--field", "/login:password", "--field", "/login:user.password")
		m := httpsMock(t, "shop.test", func(w http.ResponseWriter, r *http.Request) {
			var body struct {
				User struct{ Password string }
				Note string
			}
			if body.User.Password, body.Note = r.FormValue("password"), r.FormValue("note"); body.Note == "" {
				_ = json.NewDecoder(r.Body).Decode(&body) // a failure shows in the reply
			}
			_, _ = fmt.Fprintln(w, body.User.Password == key.value, body.Note == key.Placeholder)
		})
		b := fh.create(m.allowed("--secret", key.Name)...)
		for _, body := range []string{`-d note=@ -d password=@`, `-F note=@ -F password=@`, `--json '{"note": "@", "user": {"password": "@"}}'`} {
			post := "curl -sS " + strings.ReplaceAll(body, "@", key.Placeholder) + " "
			equal(t, b.sh(post+m.url("/login")+"; "+post+m.url("/comment")), "true true\nfalse true")
		}
	})
}

func TestAnExclusiveHostRefusesOtherCredentials(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", nil)
		key := fh.storeSecret("--host", m.name, "--exclusive")
		b := fh.create(m.allowed("--secret", key.Name)...)
		for where, command := range map[string]string{
			"Authorization": "curl -sS -H 'Authorization: Bearer theirs' " + m.url("/"),
			"X-Api-Key":     key.bearer(m.url("/")) + " -H 'x-api-key: theirs'",
			"access_token":  key.bearer(m.url("/?access_token=theirs")),
		} {
			denied(t, b.attempt(command), api.DeniedNetwork, where)
		}
		equal(t, len(m.seen()), 0)
		equal(t, b.sh(key.bearer(m.url("/"))), "hello from api.test")
	})
}

func TestASecretGoesInPlainTextOnlyIfThatWasNamed(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpMock(t, "api.test", nil)
		key := fh.storeSecret("--host", m.name)
		b := fh.create(m.allowed("--secret", key.Name)...)
		denied(t, b.attempt(key.bearer(m.url("/"))), api.DeniedNetwork, key.Name, "--host "+m.url(""))
		equal(t, m.lastAuthorization(t), "Bearer "+key.Placeholder)

		key = fh.setSecret(key.Name, "--host", m.url(""))
		b.sh(key.bearer(m.url("/")))
		equal(t, m.lastAuthorization(t), "Bearer "+key.value)
	})
}

func TestAServerThatIsNotVerifiedNeverGetsTheSecret(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		stranger, err := newAuthority("of a stranger")
		must(t, err)
		untrusted, misnamed := serveMock(t, "api.test", stranger, nil), httpsMock(t, "other.test", nil)
		impostor := &mock{name: "api.test", scheme: "https", port: misnamed.port}
		key := fh.storeSecret("--host", "api.test")
		b := fh.create(untrusted.allowed("--allow", impostor.host(), "--secret", key.Name)...)
		for url, m := range map[string]*mock{untrusted.url("/"): untrusted, impostor.url("/"): misnamed} {
			denied(t, b.attempt(key.bearer(url)+" --insecure"), api.DeniedNetwork, "certificate")
			if m.dialled() == 0 || len(m.seen()) > 0 {
				t.Errorf("%s had %d connections and %d requests", m.name, m.dialled(), len(m.seen()))
			}
		}
	})
}

func TestASecretChangesUnderAnOpenConnection(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", nil)
		key := fh.storeSecret("--host", m.name)
		b := fh.create(m.allowed("--secret", key.Name)...)
		call := fh.start("exec", b.id, "-i", "--", "python3", "-uc", fmt.Sprintf(`
import http.client, os, sys
server = http.client.HTTPSConnection(%q)
for line in sys.stdin:
    server.request("GET", "/", headers={"Authorization": os.environ[%q]})
    server.getresponse().read()
    print(line)`, m.host(), key.Name))
		sends := func(stage, want string) {
			t.Helper()
			call.send(stage + "\n")
			call.await(stage)
			equal(t, m.lastAuthorization(t), want)
		}
		sends("first", key.value)
		sends("rotated", fh.setSecret(key.Name, "--host", m.name).value)
		fh.ok("secret", "rm", key.Name)
		sends("removed", key.Placeholder)
		must(t, call.input.Close())
		equal(t, call.wait().Code, 0)
	})
}

func TestSecretsOutliveTheDaemon(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", echoAuthorization)
		key := fh.storeSecret("--host", m.name)
		b := fh.create(m.allowed("--secret", key.Name)...)
		b.sh(`cp "$SSL_CERT_FILE" earlier.pem`)
		fh.crash(t)
		equal(t, b.sh(key.bearer(m.url("/"))+" --cacert earlier.pem"), "Bearer "+key.Placeholder)
		equal(t, m.lastAuthorization(t), "Bearer "+key.value)
	})
}

// holds looks for a value as it is, and in base64 at each alignment.
func holds(text, value string) bool {
	for skipped := range 3 {
		groups := value[skipped:]
		if strings.Contains(text, base64.StdEncoding.EncodeToString([]byte(groups[:len(groups)/3*3]))) {
			return true
		}
	}
	return strings.Contains(text, value)
}

// contentsOf joins all the regular files beneath a folder.
func contentsOf(t *testing.T, dir string) string {
	t.Helper()
	var all bytes.Buffer
	must(t, filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() {
			var content []byte
			content, err = os.ReadFile(path)
			all.Write(content)
		}
		// What a plain user's sandbox wrote under other ids is searched from inside.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) && os.Getuid() != 0 {
			return nil
		}
		return err
	}))
	return all.String()
}

func TestASecretsValueIsNowhereToBeFound(t *testing.T) {
	aloneOnBothTiers(t, func(t *testing.T, fh cli) {
		m := httpsMock(t, "api.test", echoAuthorization)
		garbled := httpsMock(t, "garbled.test", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/surplus" { // which net/http would log
				conn, _, _ := http.NewResponseController(w).Hijack()
				_, _ = fmt.Fprint(conn, "HTTP/1.1 204 No Content\r\n\r\n", r.Header.Get("Authorization"))
				_, _ = io.Copy(io.Discard, conn)
				return
			}
			w.Header().Set("Content-Encoding", r.Header.Get("Authorization")) // which an error will quote
			_, _ = fmt.Fprintln(w, r.Header.Get("Authorization"))
		})
		key, har := fh.storeSecret("--host", "*.test", "--field", "/login:password"), filepath.Join(t.TempDir(), "run.har")
		// The decoy takes the same ways but is no secret, so each search must find it.
		decoy := rand.Text()
		b := fh.create(slices.Concat(m.allowed("--secret", key.Name, "--record", har, "-e", "DECOY="+decoy), garbled.allowed())...)
		for _, token := range []string{"$" + key.Name, decoy} {
			b.sh(fmt.Sprintf(`for path in plain gzip base64 login; do
				curl -sSv --compressed -H "Authorization: Bearer %[1]s" -d "password=%[1]s" "%[2]s/$path?t=%[1]s"
				curl -sSv -u "me:%[1]s" "%[2]s/$path"
			done 2>&1 | tee -a saved /tmp/saved`, token, m.url("")))
		}
		b.sh(key.bearer(garbled.url("/surplus")) + " --http1.1")
		denied(t, b.attempt(key.bearer(garbled.url("/"))+" -i | tee -a saved"), api.DeniedNetwork, "encoding")
		equal(t, m.seen()[0].Header.Get("Authorization"), "Bearer "+key.value)
		if basic := m.seen()[1].Header.Get("Authorization"); !holds(basic, key.value) {
			t.Errorf("the search misses the value in %s", basic)
		}
		log, err := os.OpenFile(filepath.Join(fh.home, "fumehoodd.log"), os.O_APPEND|os.O_WRONLY, 0)
		must(t, err)
		_, err = fmt.Fprintln(log, decoy)
		must(t, errors.Join(err, log.Close()))

		// By its size, since a mounted device such as /dev/zero is listed as a file.
		const files = `find / \( -path /usr -o -path /opt -o -path /proc -o -path /sys \) -prune -o -type f -size +0 -exec cat {} + 2>/dev/null; true`
		for _, place := range []struct{ name, text string }{
			{"the logs", b.ok("logs", b.id)},
			{"the timeline", b.ok("logs", b.id, "--json")},
			{"the network's log", b.ok("logs", b.id, "--network", "--json")},
			{"the sandbox's status, and the list of secrets", b.ok("status", b.id, "--json") + b.ok("secret", "ls", "--json")},
			{"the environment", b.ok(b.script("env; cat /proc/*/environ /proc/*/cmdline; true", "--user", "root")...)},
			{"the sandbox's files", b.ok(b.script(files, "--user", "root")...)},
			{"the recording", contentOf(t, har)},
			{"the daemon's log", fh.read("fumehoodd.log")},
			{"the state directory", contentsOf(t, fh.home)},
		} {
			// Only the random part, which no escaping or change of case could hide.
			core := strings.Trim(key.value, "sk/+&")
			if holds(place.text, core) || strings.Contains(place.text, strings.ToLower(core)) {
				t.Errorf("the value is in %s", place.name)
			}
			if !holds(place.text, decoy) {
				t.Errorf("the search of %s misses the decoy", place.name)
			}
		}
	})
}
