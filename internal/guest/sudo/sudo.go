// Package sudo is the sudo of the host image. It asks for no password and has
// no rules, because root inside a sandbox is nobody outside it.
package sudo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/fumehood/fumehood/internal/account"
)

var errPowerless = errors.New("cannot become root: the host runs this sandbox rootless with no subuid range, so it has only one user\n" +
	"sudo: run `fumehood doctor --fix` on the host, then create the sandbox again")

// Main runs sudo with the arguments that follow the program's name. It returns
// an exit code only if it did not turn into the command.
func Main(args []string) int {
	if err := run(args); err != nil {
		fmt.Fprintln(os.Stderr, "sudo:", err)
		return 1
	}
	return 0
}

func run(args []string) error {
	opts, err := parse(args)
	switch {
	case err != nil:
		return fmt.Errorf("%w\n%s", err, synopsis)
	case opts.help:
		fmt.Print(help())
		return nil
	case opts.version:
		fmt.Println("Sudo version 1.9 (Fumehood)")
		return nil
	case os.Geteuid() != 0:
		return errPowerless
	}

	root := os.DirFS("/")
	caller, err := account.Lookup(root, fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()))
	if err != nil {
		return err
	}
	target, err := opts.target(root, caller)
	switch {
	case err != nil:
		return err
	case opts.list:
		return list(caller, opts.command)
	case len(opts.command) > 0 || opts.shell || opts.login:
		return launch(opts, caller, target)
	case opts.credentialsOnly:
		return nil
	}
	return fmt.Errorf("a command is required\n%s", synopsis)
}

// target returns the identity that -u and -g ask for.
func (o *options) target(root fs.FS, caller account.User) (account.User, error) {
	spec := strings.TrimPrefix(o.user, "#")
	if o.user == "" && o.group != "" {
		spec = strconv.Itoa(caller.UID)
	}
	user, err := account.Lookup(root, spec)
	if err != nil || o.group == "" {
		return user, err
	}
	inGroup, err := account.Lookup(root, spec+":"+strings.TrimPrefix(o.group, "#"))
	if err != nil {
		return account.User{}, err
	}
	user.GID = inGroup.GID
	if !slices.Contains(user.Groups, user.GID) {
		user.Groups = append(user.Groups, user.GID)
	}
	return user, nil
}

// list answers -l in sudo's own words, which scripts search for NOPASSWD.
func list(caller account.User, command []string) error {
	if len(command) == 0 {
		host, _ := os.Hostname()
		fmt.Printf("User %s may run the following commands on %s:\n    (ALL : ALL) NOPASSWD: ALL\n", nameOf(caller), host)
		return nil
	}
	program, err := findProgram(command[0], os.Getenv("PATH"))
	if err == nil {
		fmt.Println(commandLine(program, command))
	}
	return err
}

func launch(opts *options, caller, target account.User) error {
	if err := become(target); err != nil {
		return fmt.Errorf("become %s: %w", nameOf(target), err)
	}
	if opts.directory != "" {
		if err := syscall.Chdir(opts.directory); err != nil {
			return fmt.Errorf("unable to change directory to %s: %w", opts.directory, err)
		}
	} else if opts.login {
		_ = syscall.Chdir(target.Home) // service accounts often have none
	}

	env := opts.environment(os.Environ(), caller, target)
	name, argv := opts.invocation(os.Getenv("SHELL"), target)
	program, err := findProgram(name, env["PATH"])
	if err != nil {
		return err
	}
	env["SUDO_COMMAND"] = commandLine(program, argv)

	err = start(program, argv, env.list(), opts.background)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line
		err = start("/bin/sh", append([]string{"sh", program}, argv[1:]...), env.list(), opts.background)
	}
	if err != nil {
		return fmt.Errorf("unable to execute %s: %w", program, err)
	}
	return nil
}

func become(user account.User) error {
	if err := syscall.Setgroups(user.Groups); err != nil {
		return err
	}
	if err := syscall.Setresgid(user.GID, user.GID, user.GID); err != nil {
		return err
	}
	return syscall.Setresuid(user.UID, user.UID, user.UID)
}

func start(program string, argv, env []string, background bool) error {
	if !background {
		return syscall.Exec(program, argv, env)
	}
	_, err := syscall.ForkExec(program, argv, &syscall.ProcAttr{
		Env:   env,
		Files: []uintptr{0, 1, 2},
		Sys:   &syscall.SysProcAttr{Setpgid: true},
	})
	return err
}

func nameOf(user account.User) string {
	if user.Name == "" {
		return "#" + strconv.Itoa(user.UID)
	}
	return user.Name
}
