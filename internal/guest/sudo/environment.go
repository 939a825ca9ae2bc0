package sudo

import (
	"slices"
	"strconv"
	"strings"

	"github.com/fumehood/fumehood/internal/account"
	"github.com/fumehood/fumehood/internal/wire"
)

type variables map[string]string

// survivesReset reports whether a variable is kept without -E. The pager
// variables are, or `sudo git log` would wait for a key that never comes.
// So are those that lead to the sandbox's CA and its mirrors, or `sudo pip` would fail.
func survivesReset(name, value string) bool {
	switch name {
	case "PATH", "LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "LS_COLORS", "DISPLAY", "XAUTHORITY", "HOSTNAME",
		"PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "npm_config_registry", "GOPROXY", "GOSUMDB":
		return true
	}
	return strings.HasPrefix(name, "LC_") || strings.HasSuffix(name, "PAGER") || strings.Contains(value, wire.PostFolder+"/")
}

// environment returns the command's variables, all but SUDO_COMMAND.
func (o *options) environment(inherited []string, caller, target account.User) variables {
	env := variables{"PATH": systemPath, "HOME": target.Home, "SHELL": target.Shell}
	for _, pair := range inherited {
		name, value, _ := strings.Cut(pair, "=")
		// Go's runtime plants this one in every setuid program.
		if pair != "GOTRACEBACK=none" && (o.preserveAll || survivesReset(name, value) || slices.Contains(o.preserve, name)) {
			env[name] = value
		}
	}
	if o.setHome || o.login {
		env["HOME"] = target.Home
	}
	if o.login {
		env["SHELL"] = target.Shell
	}
	env["USER"], env["LOGNAME"] = nameOf(target), nameOf(target)
	env["SUDO_USER"] = nameOf(caller)
	env["SUDO_UID"], env["SUDO_GID"] = strconv.Itoa(caller.UID), strconv.Itoa(caller.GID)
	for _, pair := range o.assignments {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}

func (v variables) list() []string {
	pairs := make([]string, 0, len(v))
	for name, value := range v {
		pairs = append(pairs, name+"="+value)
	}
	slices.Sort(pairs)
	return pairs
}
