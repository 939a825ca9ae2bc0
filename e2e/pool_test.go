package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/fumehood/fumehood/api"
)

var poolsMade atomic.Int32

// pool makes a full one that lasts no longer than the test.
func (c cli) pool(flags ...string) string {
	c.t.Helper()
	name := c.line(words(fmt.Sprintf("pool create pool%d --tier %s", poolsMade.Add(1), c.tier), flags...)...)
	c.t.Cleanup(func() { c.try("pool", "rm", name) })
	return name
}

// claim waits until the pool is full, and checks where its sandbox came from.
func (c cli) claim(pool string, warm bool, flags ...string) box {
	c.t.Helper()
	_, err := c.client.AwaitPool(c.t.Context(), pool)
	must(c.t, err)
	b := c.create(append([]string{"--pool", pool}, flags...)...)
	if b.status().Warm != warm {
		c.t.Fatalf("the claim with %q: warm is not %v", flags, warm)
	}
	return b
}

func (c cli) waiting(pool string) int {
	c.t.Helper()
	info, err := c.client.Pool(c.t.Context(), pool)
	must(c.t, err)
	return info.Waiting
}

func TestAClaimBringsItsOwnNameVariablesSecretsAndPolicy(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		ours, theirs := httpsMock(t, "claim.test", nil), httpMock(t, "pool.test", nil)
		secret, name := "POOLED_"+string(fh.tier), "claimed-"+string(fh.tier)
		fh.piping("real-value").ok("secret", "set", secret, "--host", ours.host())
		pool := fh.pool(theirs.allowed("--size", "1", "--env", "A=pool", "--env", "B=pool")...)

		b := fh.claim(pool, true, ours.allowed("--name", name, "--env", "B=claim", "--secret", secret, "--checkpoint", "step", "--ttl", "1h")...)
		denied(t, b.attempt("curl -sf "+theirs.url("/")), api.DeniedNetwork, "pool.test")
		equal(t, theirs.dialled(), 0)
		equal(t, fh.box(name).sh(`echo $A $B | tee note; curl -sSf -H "X-Key: $`+secret+`" `+ours.url("/")), "pool claim\nhello from claim.test")
		equal(t, ours.seen()[0].Header.Get("X-Key"), "real-value")
		equal(t, b.diff("@1", "@2"), "added /workspace/note")
		if b.status().ExpiresAt.IsZero() {
			t.Error("the claim has no lifetime")
		}
		fh.refuses(words("create --pool "+pool, "--name", name), "already")

		equal(t, fh.claim(pool, true).sh("curl -sS "+theirs.url("/")), "hello from pool.test")
		mounted := fh.claim(pool, false, "--mount", folderOf(t, map[string]string{"a": "cold"})+":/data")
		equal(t, mounted.sh("cat /data/a; echo $A"), "coldpool")
		equal(t, fh.result(fh.run("--pool", pool, "--", "sh", "-c", "echo $A")...).Stdout, "pool\n")
	})
}

func TestAClaimBringsItsOwnLimits(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		pool := fh.pool("--size", "1", "--memory", "256m")
		const hog = `python3 -c 'held = [b"x" * 2**20 for _ in range(300)]'`
		small := fh.claim(pool, fh.tier == api.Native, "--memory", "128m", "--pids", "20")
		mentions(t, small.sh("head -1 /proc/meminfo"), " 131072 kB")
		denied(t, small.attempt(hog), api.DeniedMemory, "128MiB")
		if forks := small.attempt("for i in $(seq 30); do sleep 99 & done"); forks.ExitCode == 0 {
			t.Error("30 processes fit under a limit of 20")
		}
		fh.claim(pool, fh.tier == api.Native, "--memory", "512m").sh(hog)
	})
}

func TestClaimantsShareNothing(t *testing.T) {
	onBothTiers(t, func(t *testing.T, fh cli) {
		site := httpsMock(t, "python.test", nil)
		pool := fh.pool("--size", "2", "--preload", "random,uuid,ssl,urllib.request")
		const look = `import os, random, sys
print(random.random(), os.getpid() > 0, "uuid" in sys.modules, "mine" in dir(), os.listdir("/workspace") + os.listdir("/dev/shm"), os.environ.get("WHO"), sep="|")
mine = open("/workspace/mine", "w"), open("/dev/shm/mine", "w")`
		draws := map[string]bool{}
		for _, who := range words("a b c") {
			b := fh.claim(pool, true, site.known("--env", "WHO="+who, "--inspect", site.host())...)
			draw, rest, _ := strings.Cut(b.line("python", b.id, "-c", look), "|")
			if draws[draw] = true; !strings.HasPrefix(rest, "True|True|False|") || strings.Contains(rest, "mine") || !strings.HasSuffix(rest, "|"+who) {
				t.Errorf("claimant %s finds %s", who, rest)
			}
			mentions(t, b.ok("python", b.id, "-c", fmt.Sprintf("import urllib.request; urllib.request.urlopen(%q).read()", site.url("/"))), "hello from")
			b.ok("rm", b.id)
		}
		equal(t, len(draws), 3)
		fh.claim(pool, false, "--env", "PYTHONHASHSEED=1")
	})
}

func TestAPoolsStartCommandSeesTheClaim(t *testing.T) {
	t.Parallel()
	fh := shared.cli(t)
	pool := fh.pool("--size", "1", "--start", `echo "who=$WHO" >index.html; exec busybox httpd -f -p 8000`, "--ready", "curl -sf localhost:8000")
	plain := fh.claim(pool, true)
	equal(t, plain.sh("curl -sS localhost:8000"), "who=")
	equal(t, plain.runningJobs(), []string{"1"})
	named := fh.claim(pool, true, "--env", "WHO=claim")
	equal(t, named.sh("curl -sS localhost:8000"), "who=claim")
	equal(t, fh.claim(pool, false, "--read-only", "--tmpfs", "/workspace").sh("curl -sS localhost:8000"), "who=")
	// A run in the background ends with its own command, and not with the pool's.
	run := fh.line(fh.run("--pool", pool, "-d", "--", "true")...)
	fh.forgets(t, run)
}

func TestAPoolHoldsAnOpenBrowser(t *testing.T) {
	t.Parallel()
	desktops <- struct{}{}
	defer func() { <-desktops }()
	fh, site := shared.cli(t), httpsMock(t, "browse.test", nil)
	b := fh.claim(fh.pool(append(words("--size 1 --desktop --browser"), patient...)...), true, site.known("--inspect", site.host())...)
	equal(t, b.windows()[0].Maximized, true)
	b.browser("open", site.url("/"))
	equal(t, b.browser("text"), "hello from browse.test")
}

func TestPoolsSurviveARestartAndShrinkWhenIdle(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	members := func() []string {
		folders, _ := filepath.Glob(filepath.Join(fh.home, "sandboxes", "*"))
		return folders
	}
	pool := fh.pool("--size", "3")
	before := members()
	equal(t, fh.ok("ls", "-q"), "")
	fh.refuses(words("status", filepath.Base(before[0])), "no sandbox")
	fh.crash(t)
	b := fh.claim(pool, true, "--name", "kept")
	if !slices.Contains(before, filepath.Join(fh.home, "sandboxes", b.id)) {
		t.Errorf("%s is none of %q", b.id, before)
	}
	fh.crash(t)
	equal(t, fh.box("kept").sh("echo alive"), "alive")
	fh.ok("pool", "rm", pool)
	fh.holdsOnly(t, b.id)
	fh.refuses(words("create --pool", pool), "no pool")

	idle := fh.pool("--size", "3", "--min", "0", "--idle", "300ms")
	eventually(t, "the pool is empty", func() bool { return fh.waiting(idle) == 0 })
	fh.holdsOnly(t, b.id)
	fh.claim(idle, false)
}

func TestASandboxWhoseClaimWasCutShortIsNotOfferedAgain(t *testing.T) {
	t.Parallel()
	fh, gate := ownDaemon(t), folderOf(t, map[string]string{"open": ""})
	pool := fh.pool("--size", "1", "--mount", gate+":/gate", "--start", "sleep 1000", "--ready", "test -e /gate/open")
	must(t, os.Remove(filepath.Join(gate, "open"))) // so neither the claim nor a refill ends
	fh.start("create", "--pool", pool, "--env", "WHO=first")
	eventually(t, "the claim has its sandbox", func() bool {
		info, err := fh.client.Pool(t.Context(), pool)
		return err == nil && info.Warm == 1
	})
	fh.crash(t)
	equal(t, fh.ok("ls", "-q"), "")
	equal(t, fh.waiting(pool), 0)
}

func TestABurstPastAPoolGetsASandboxEach(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	pool := fh.pool("--size", "5")
	var ids sync.Map
	var burst sync.WaitGroup
	for range 40 {
		burst.Go(func() {
			created, err := fh.client.Create(t.Context(), api.Spec{Pool: pool})
			if _, shared := ids.LoadOrStore(created.ID, true); err != nil || shared {
				t.Errorf("got %q, %v", created.ID, err)
			}
		})
	}
	burst.Wait()
	equal(t, len(strings.Fields(fh.ok("ls", "-q"))), 40)
}

func TestBadPoolsAreRefused(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	for flags, named := range map[string]string{
		"": "--size", "--size 9999": "1024", "--size 1 --min 2": "min", "--size 1 --mount /tmp:/a:cow": "cow", "--size 1 --port 80:80": "port",
		"--size 1 --preload no_such_module": "no_such_module", "--size 1 --ready true": "start",
		"--size 1 --start ls\t/absent --ready false": "/absent", "--size 1 --start true --ready false --ready-timeout 100ms": "100ms",
	} {
		fh.refuses(append(words("pool create bad"), strings.FieldsFunc(flags, func(r rune) bool { return r == ' ' })...), named)
	}
	equal(t, fh.ok("pool", "ls", "--json"), "[]\n")
	fh.holdsOnly(t)
}

func TestWithNoMemoryToSpareAStartIsToldToComeBack(t *testing.T) {
	t.Parallel()
	fh := ownDaemon(t)
	b, pool := fh.create(), fh.pool("--size", "2")
	fh.ok("daemon", "stop")
	fh.daemon.env = append(fh.daemon.env, "FUMEHOOD_MEMORY_RESERVE=100%", "FUMEHOOD_QUEUE_TIMEOUT=50ms")
	fh.refuses(words("run -- true"), "waited 50ms", "memory free", "--memory-reserve")
	conn := fh.dial()
	const call = "POST /v1/sandboxes HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
	mentions(t, string(sayAndHear(t, conn, call, 200)), "429 Too Many Requests", "Retry-After: 5")
	eventually(t, "the pool has made room", func() bool { return fh.waiting(pool) == 0 })
	equal(t, b.sh("echo alive"), "alive")
}

func TestQuotasAndUsageAreEachTenants(t *testing.T) {
	t.Parallel()
	r := newRemote(t)
	token := r.token("--admin --tenant a")
	a, other := r.as(token), r.as(r.token("--tenant b"))
	r.ok(words("quota set a --sandboxes 2 --memory 1g")...)
	r.ok(words("quota set * --cpus 0.5")...)
	a.refuses(words("quota set a --sandboxes 9"), "no token")
	other.refuses(words("create"), "0.5 CPUs", "--cpus")
	a.refuses(words("create --memory 2g"), "1GiB", "--memory")

	b := a.create("--memory", "512m")
	pool := a.pool("--size", "1", "--memory", "128m")
	eventually(t, "the pool is full", func() bool { return decode[[]api.Pool](t, a.ok("pool", "ls", "--json"))[0].Waiting == 1 })
	a.refuses(words("create --memory 900m --pool "+pool), "quota")
	equal(t, decode[[]api.Pool](t, a.ok("pool", "ls", "--json"))[0].Warm, 0)
	a.refuses(words("fork "+b.id), "2 sandboxes")
	equal(t, request(t, r.transport, "POST", r.url+"/v1/sandboxes", `{"memory":"64m"}`, "Authorization: Bearer "+token).Status, http.StatusForbidden)
	equal(t, other.ok("pool", "ls", "--json"), "[]\n")
	equal(t, decode[[]api.Quota](t, a.ok("quota", "ls", "--json"))[0].Used.Memory, 640*api.MiB)

	b.sh(`python3 -c 'import time
while time.process_time() < 0.3: pass'`)
	a.ok("rm", b.id)
	a.ok(a.run("--memory", "512m", "--", "true")...)
	var sum api.Usage
	for _, hour := range decode[[]api.Usage](t, a.ok("usage", "--json", "--since", "1d")) {
		sum.Add(hour)
	}
	if sum.Created != 2 || sum.CPUSeconds < 0.3 || sum.Seconds < 0.3 || sum.PooledSeconds <= 0 || sum.MemoryGiBSeconds <= 0 ||
		strconv.FormatFloat(sum.LimitGiBSeconds/sum.Seconds, 'f', 3, 64) != "0.500" {
		t.Errorf("the tenant's usage is %+v", sum)
	}
	equal(t, other.ok("usage", "--json"), "[]\n")
	mentions(t, r.ok("usage"), "\na ")
	a.ok("pool", "rm", decode[[]api.Pool](t, a.ok("pool", "ls", "--json"))[0].Name)
}
