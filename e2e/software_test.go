package e2e

import (
	"os/exec"
	"strings"
	"testing"
)

// A script that [box.sh] runs must succeed with no denial, which is most of
// what these tests ask of the software that people expect to just work.

// importStdlib prints the modules of the standard library that can be imported.
const importStdlib = `
import importlib, sys
for name in sorted(sys.stdlib_module_names - {"antigravity", "this"}):  # these two do things
    try:
        importlib.import_module(name)
        print(name)
    except ImportError:
        pass
`

func TestPythonHasItsWholeStandardLibrary(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		outside, err := exec.Command("/usr/bin/python3", "-I", "-c", importStdlib).Output()
		must(t, err)
		mentions(t, string(outside), "sqlite3", "ssl", "ctypes")
		b.write("imports.py", importStdlib)
		sameBytes(t, b.sh("/usr/bin/python3 -I imports.py")+"\n", string(outside))
	})
}

func TestPythonWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.write("work.py", `
import asyncio, getpass, multiprocessing, os, pty, sqlite3, ssl, subprocess, tempfile
from multiprocessing import shared_memory

if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    shared_memory.SharedMemory(create=True, size=4096).unlink()

    db = sqlite3.connect(tempfile.mkdtemp() + "/db")
    db.executescript("pragma journal_mode=wal; create table t(x); insert into t values (42)")
    assert db.execute("select x from t").fetchone() == (42,)

    assert ssl.create_default_context().cert_store_stats()["x509_ca"] > 0
    assert asyncio.run(asyncio.to_thread(getpass.getuser)) == "user"

    _, terminal = pty.openpty()
    assert subprocess.check_output("tty", stdin=terminal, text=True) == os.ttyname(terminal) + "\n"
    print("done")
`)
		equal(t, b.sh("python3 work.py"), "done")
	})
}

func TestNodeWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.write("work.mjs", `
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFile, writeFile } from "node:fs/promises";
import { createServer } from "node:http";
import { userInfo } from "node:os";
import { Worker } from "node:worker_threads";

await writeFile("f", execFileSync("echo", ["-n", "served"]));
const server = createServer(async (_, reply) => reply.end(await readFile("f"))).listen(0);
await once(server, "listening");
const reply = await fetch("http://localhost:" + server.address().port);
const [sum] = await once(new Worker("require('worker_threads').parentPort.postMessage(1 + 2)", { eval: true }), "message");
console.log(await reply.text(), sum, userInfo().username);
process.exit();
`)
		equal(t, b.sh("node work.mjs"), "served 3 user")
	})
}

func TestGitAndTarWork(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		equal(t, b.sh(`git init -q a; cd a; echo one > f; ln -s f link; git add .; git commit -qm first; git gc -q; cd ..
			git clone -q a b; tar czf b.tgz b; mkdir c; tar xpzf b.tgz -C c; cd c/b
			git status --porcelain; git log --format=%s; cat link`), "first\none")
		equal(t, b.sh("sudo tar xpzf b.tgz -C /opt --same-owner; stat -c %U /opt/b/f"), "user")
	})
}

func TestGCCWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.write("main.c", `
#include <pthread.h>
#include <stdio.h>
static void *greet(void *text) { puts(text); return 0; }
int main(void) { pthread_t t; return pthread_create(&t, 0, greet, "hello") || pthread_join(t, 0); }
`)
		equal(t, b.sh("cc -O2 -pthread main.c; ./a.out"), "hello")
	})
}

func TestGoWorks(t *testing.T) {
	t.Parallel()
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	// Many machines keep Go outside /usr. The shared cache compiles the runtime once.
	toolchain, cache := strings.TrimSpace(string(goroot))+":/opt/go", t.TempDir()+":/cache:rw"
	for _, tier := range tiers {
		t.Run(string(tier), func(t *testing.T) {
			b := shared.cli(t).on(tier).create("--mount", toolchain, "--mount", cache, "--env", "GOCACHE=/cache")
			b.write("main.go", `package main; func main() { c := make(chan string); go func() { c <- "`+string(tier)+`" }(); println(<-c) }`)
			equal(t, b.sh("/opt/go/bin/go run -gcflags='all=-N -l' main.go 2>&1"), string(tier))
		})
	}
}

func TestJavaWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.write("Main.java", `
class Main {
    public static void main(String[] args) throws Exception {
        javax.net.ssl.SSLContext.getDefault();
        System.out.println(System.getProperty("user.name") + " " + java.net.InetAddress.getLocalHost().getHostName());
        System.exit(new ProcessBuilder("echo", "child").inheritIO().start().waitFor());
    }
}`)
		equal(t, b.sh("java -XX:TieredStopAtLevel=1 Main.java"), "user sandbox\nchild")
	})
}

// install builds a package with one program in dir, installs it and runs that.
func (b box) install(dir string) {
	b.t.Helper()
	b.write("pkg/DEBIAN/control", "Package: greeter\nVersion: 1\nArchitecture: all\nMaintainer: A <a@b>\nDescription: greets\n")
	b.write("pkg/DEBIAN/postinst", "#!/bin/sh\nid -un > /etc/greeter\n")
	b.write("pkg"+dir+"/greet", "#!/bin/sh\necho installed by $(cat /etc/greeter)\n")
	b.sh("chmod -R 755 pkg; dpkg-deb --root-owner-group -b pkg greeter.deb; sudo dpkg -i greeter.deb")
	equal(b.t, b.sh(dir+"/greet; dpkg -S "+dir+"/greet"), "installed by root\ngreeter: "+dir+"/greet")
	b.sh("sudo dpkg -r greeter; test ! -e " + dir + "/greet")
}

func TestDpkgInstallsIntoUsrAsRoot(t *testing.T) {
	inBothTiers(t, func(_ *testing.T, b box) { b.install("/usr/bin") })
}

func TestDpkgInstallsOutsideUsrRootless(t *testing.T) {
	inBothTiers(t, func(_ *testing.T, b box) { b.install("/opt/greeter") })
}

func TestALocalServerIsReachedByName(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		b.write("page", "served")
		for _, port := range []string{"8000", "80"} {
			id := b.background("exec python3 -u -m http.server " + port)
			eventually(t, "the server has started or failed", func() bool { return b.job(id).OutputBytes > 0 })
			mentions(t, b.ok("logs", b.id, id), "Serving")
			equal(t, b.sh("curl -sS localhost:"+port+"/page sandbox:"+port+"/page"), "servedserved")
		}
	})
}

func TestSudoWorks(t *testing.T) {
	inBothTiers(t, func(t *testing.T, b box) {
		equal(t, b.sh("sudo id -un; sudo -u nobody id -un; echo new | sudo tee /etc/new; stat -c %U /etc/new"), "root\nnobody\nnew\nroot")
		equal(t, b.attempt("sudo sh -c 'exit 3'").ExitCode, 3)
		mentions(t, b.attempt("echo mine > /etc/new").Stderr, "Permission denied")
	})
}
