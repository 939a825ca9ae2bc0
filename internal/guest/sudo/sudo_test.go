package sudo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const nobody = 65534

// TestMain is sudo when it is called by that name. It first takes the ids that
// a setuid program has when nobody starts it, or a plain one with POWERLESS.
func TestMain(m *testing.M) {
	if os.Args[0] != "sudo" {
		os.Exit(m.Run())
	}
	effective := 0
	if os.Getenv("POWERLESS") != "" {
		effective = nobody
	}
	if syscall.Setresgid(nobody, nobody, nobody) != nil || syscall.Setresuid(nobody, effective, effective) != nil {
		panic("these tests need root")
	}
	os.Exit(Main(os.Args[1:]))
}

func sudo(t *testing.T, env []string, args ...string) (string, int) {
	t.Helper()
	command := exec.Command("/proc/self/exe")
	command.Args = append([]string{"sudo"}, args...)
	command.Env = append([]string{"PATH=/usr/bin:/bin", "HOME=/home/caller", "SHELL=/bin/sh", "GIT_PAGER=cat", "LANG=C", "MINE=1", "OTHER=2"}, env...)
	command.Dir = "/"
	command.Stdin = strings.NewReader("input")
	output, err := command.CombinedOutput()
	if command.ProcessState == nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(output)), command.ProcessState.ExitCode()
}

func TestRuns(t *testing.T) {
	script := filepath.Join(t.TempDir(), "a=b")
	if err := os.WriteFile(script, []byte("echo no shebang $1"), 0o755); err != nil {
		t.Fatal(err)
	}
	const ids = "echo $(id -ru) $(id -u) $(id -g) $(id -G)"
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"sh", "-c", ids}, "0 0 0 0"},
		{[]string{"-u", "daemon", "sh", "-c", ids}, "1 1 1 1"},
		{[]string{"-nHu#1", "--group=bin", "--", "sh", "-c", ids}, "1 1 2 2 1"},
		{[]string{"-g", "#2", "sh", "-c", ids}, "65534 65534 2 2 65534"},
		{[]string{"printenv", "HOME", "USER", "PATH", "LANG", "GIT_PAGER"}, "/root\nroot\n/usr/bin:/bin\nC\ncat"},
		{[]string{"printenv", "SUDO_USER", "SUDO_UID", "SUDO_GID"}, "nobody\n65534\n65534"},
		{[]string{"printenv", "SUDO_COMMAND"}, "/usr/bin/printenv SUDO_COMMAND"},
		{[]string{"sh", "-c", "echo $MINE-$OTHER"}, "-"},
		{[]string{"-E", "sh", "-c", "echo $MINE-$OTHER $HOME"}, "1-2 /home/caller"},
		{[]string{"-EH", "printenv", "HOME"}, "/root"},
		{[]string{"--preserve-env=X,OTHER", "sh", "-c", "echo $MINE-$OTHER"}, "-2"},
		{[]string{"A=b=c", "-n", "--", "D=", "sh", "-c", "echo $A$D $0", "E=f"}, "b=c E=f"},
		{[]string{"-S", "-p", "", "-k", "cat"}, "input"},
		{[]string{"-D", "/usr", "pwd"}, "/usr"},
		{[]string{"-s", "printf", "[%s]", "a b", "", "$USER", "é;\n'"}, "[a b][][root][é;\n']"},
		{[]string{"-b", "echo", "later"}, "later"},
		{[]string{script, "here"}, "no shebang here"},
		{[]string{"-l", "env", "-i"}, "/usr/bin/env -i"},
		{[]string{"-v"}, ""},
		{[]string{"-K"}, ""},
	} {
		if got, code := sudo(t, nil, c.args...); got != c.want || code != 0 {
			t.Errorf("sudo %q: %q, exit %d; want %q", c.args, got, code, c.want)
		}
	}
}

func TestSays(t *testing.T) {
	for _, c := range []struct {
		args string
		want string
		code int
	}{
		{"-h", "--preserve-env", 0},
		{"-V", "Sudo version", 0},
		{"-nl", "NOPASSWD: ALL", 0},
		{"-i printenv PWD", "/root", 0},
		{"ls /absent", "/absent", 2},
		{"", "a command is required", 1},
		{"absent", "sudo: absent: command not found", 1},
		{"./absent", "sudo: ./absent: command not found", 1},
		{"/etc/passwd", "permission denied", 1},
		{"-nZ id", "invalid option -- 'Z'", 1},
		{"--frob id", "unrecognized option '--frob'", 1},
		{"--login=x", "takes no value", 1},
		{"-u", "requires a value", 1},
		{"-is", "both the -i and -s", 1},
		{"-u absent id", `no user "absent"`, 1},
		{"-u #-1 id", "outside 0 to", 1},
		{"-g absent id", `no group "absent"`, 1},
		{"-D /absent id", "unable to change directory", 1},
	} {
		if got, code := sudo(t, nil, strings.Fields(c.args)...); !strings.Contains(got, c.want) || code != c.code {
			t.Errorf("sudo %s: %q, exit %d; want %q, exit %d", c.args, got, code, c.want, c.code)
		}
	}
}

func TestWithoutRootNamesTheFix(t *testing.T) {
	got, code := sudo(t, []string{"POWERLESS=1"}, "-n", "true")
	if code != 1 || !strings.Contains(got, "subuid") || !strings.Contains(got, "fumehood doctor --fix") {
		t.Errorf("%q, exit %d", got, code)
	}
}

func TestKeepsWhatLeadsToTheCAAndTheMirrors(t *testing.T) {
	kept := []string{"SSL_CERT_FILE=/dev/fumehood/ca.pem", "JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=/dev/fumehood/ca.p12", "GOPROXY=https://mirror.test"}
	output, _ := sudo(t, append(kept, "CURL_CA_BUNDLE=/dev/fumehoodlum"), "env")
	for _, pair := range kept {
		if !strings.Contains(output, pair) {
			t.Errorf("%s is missing from:\n%s", pair, output)
		}
	}
	if strings.Contains(output, "CURL_CA_BUNDLE") {
		t.Errorf("another path was kept:\n%s", output)
	}
}
