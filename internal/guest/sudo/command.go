package sudo

import (
	"cmp"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/fumehood/fumehood/internal/account"
)

// systemPath is searched after PATH, which for a plain user often lacks the
// very programs that need sudo.
const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// invocation returns the program to look for and its whole argument list.
func (o *options) invocation(callerShell string, target account.User) (name string, argv []string) {
	switch {
	case o.login:
		name, argv = target.Shell, []string{"-" + path.Base(target.Shell)}
	case o.shell:
		name = cmp.Or(callerShell, target.Shell)
		argv = []string{name}
	default:
		return o.command[0], o.command
	}
	if len(o.command) > 0 {
		argv = append(argv, "-c", shellLine(o.command))
	}
	return name, argv
}

// shellLine joins words so that a shell splits them as they were. As with
// sudo, the shell still expands $NAME.
func shellLine(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		var out []byte
		for _, c := range []byte(word) {
			switch {
			case c == '\n': // a backslash would join the lines
				out = append(out, "'\n'"...)
			case strings.IndexByte(" \t!\"#&'()*;<=>?[\\]^`{|}~", c) >= 0:
				out = append(out, '\\', c)
			default:
				out = append(out, c)
			}
		}
		quoted[i] = cmp.Or(string(out), "''")
	}
	return strings.Join(quoted, " ")
}

func findProgram(name, searchPath string) (string, error) {
	if strings.Contains(name, "/") {
		if _, err := os.Stat(name); !os.IsNotExist(err) {
			return name, nil // exec says what else is wrong with it
		}
	} else {
		for folder := range strings.SplitSeq(searchPath+":"+systemPath, ":") {
			program := folder + "/" + name
			if info, err := os.Stat(program); folder != "" && err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
				return program, nil
			}
		}
	}
	return "", fmt.Errorf("%s: command not found", name)
}

// commandLine is cut short, as sudo's is, since one variable may hold far less
// than the arguments together.
func commandLine(program string, argv []string) string {
	line := strings.Join(append([]string{program}, argv[1:]...), " ")
	return line[:min(len(line), 4096)]
}
