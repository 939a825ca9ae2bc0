package sudo

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

const synopsis = "usage: sudo [-bEHiknSs] [-u user] [-g group] [-D directory] [VAR=value] [--] [command [arg ...]]\n" +
	"usage: sudo -h | -K | -k | -l | -V | -v"

type options struct {
	user, group, directory string
	shell, login           bool
	background             bool
	setHome, preserveAll   bool
	help, version, list    bool
	credentialsOnly        bool     // -k, -K and -v need no command
	preserve               []string // names of variables
	assignments            []string // VAR=value
	command                []string
}

type flag struct {
	short byte
	long  string
	help  string
	on    *bool   // set by a flag that takes no value
	value *string // set by one that does
}

func (o *options) flags() []flag {
	const ignored = "ignored: there is no password"
	return []flag{
		{'A', "askpass", ignored, new(bool), nil},
		{'b', "background", "run the command in the background", &o.background, nil},
		{'D', "chdir", "run the command in this directory", nil, &o.directory},
		{'E', "preserve-env", "keep all variables, or with =LIST those named", &o.preserveAll, nil},
		{'g', "group", "run as this group, by name or #id", nil, &o.group},
		{'H', "set-home", "set HOME to the target user's", &o.setHome, nil},
		{'h', "help", "show this help", &o.help, nil},
		{'i', "login", "run the target user's login shell", &o.login, nil},
		{'K', "remove-timestamp", ignored, &o.credentialsOnly, nil},
		{'k', "reset-timestamp", ignored, &o.credentialsOnly, nil},
		{'l', "list", "show what may be run", &o.list, nil},
		{'n', "non-interactive", ignored, new(bool), nil},
		{'p', "prompt", ignored, nil, new(string)},
		{'S', "stdin", ignored, new(bool), nil},
		{'s', "shell", "run a shell", &o.shell, nil},
		{'u', "user", "run as this user, by name or #id; the default is root", nil, &o.user},
		{'V', "version", "show the version", &o.version, nil},
		{'v', "validate", ignored, &o.credentialsOnly, nil},
	}
}

func help() string {
	var text strings.Builder
	fmt.Fprintf(&text, "sudo - run a command as another user of this sandbox\n\n%s\n\nOptions:\n", synopsis)
	for _, f := range new(options).flags() {
		fmt.Fprintf(&text, "  -%c, --%-18s%s\n", f.short, f.long, f.help)
	}
	return text.String()
}

// parser consumes arguments up to the command.
type parser struct {
	*options
	rest []string
}

func parse(args []string) (*options, error) {
	p := parser{options: new(options), rest: args}
	flagsEnded := false
	for len(p.rest) > 0 && p.command == nil {
		var err error
		switch arg := p.next(); {
		case !flagsEnded && arg == "--":
			flagsEnded = true
		case !flagsEnded && strings.HasPrefix(arg, "--"):
			err = p.longFlag(arg[2:])
		case !flagsEnded && len(arg) > 1 && arg[0] == '-':
			err = p.shortFlags(arg[1:])
		case isAssignment(arg):
			p.assignments = append(p.assignments, arg)
		default:
			p.command = append([]string{arg}, p.rest...)
		}
		if err != nil {
			return nil, err
		}
	}
	if p.login && p.shell {
		return nil, errors.New("you may not specify both the -i and -s options")
	}
	return p.options, nil
}

func isAssignment(arg string) bool {
	name, _, found := strings.Cut(arg, "=")
	return found && name != "" && !strings.Contains(name, "/")
}

func (p *parser) next() string {
	arg := p.rest[0]
	p.rest = p.rest[1:]
	return arg
}

func (p *parser) longFlag(arg string) error {
	name, value, hasValue := strings.Cut(arg, "=")
	flags := p.flags()
	i := slices.IndexFunc(flags, func(f flag) bool { return f.long == name })
	switch {
	case i < 0:
		return fmt.Errorf("unrecognized option '--%s'", name)
	case !hasValue:
		return p.set(flags[i])
	case name == "preserve-env":
		p.preserve = append(p.preserve, strings.Split(value, ",")...)
	case flags[i].value == nil:
		return fmt.Errorf("option '--%s' takes no value", name)
	default:
		*flags[i].value = value
	}
	return nil
}

func (p *parser) shortFlags(letters string) error {
	flags := p.flags()
	for at, letter := range letters {
		i := slices.IndexFunc(flags, func(f flag) bool { return rune(f.short) == letter })
		if i < 0 {
			return fmt.Errorf("invalid option -- '%c'", letter)
		}
		if attached := letters[at+1:]; flags[i].value != nil && attached != "" {
			*flags[i].value = attached
			return nil
		}
		if err := p.set(flags[i]); err != nil {
			return err
		}
	}
	return nil
}

// set applies a flag whose value, if it takes one, is the next argument.
func (p *parser) set(f flag) error {
	switch {
	case f.value == nil:
		*f.on = true
	case len(p.rest) == 0:
		return fmt.Errorf("option -%c (--%s) requires a value", f.short, f.long)
	default:
		*f.value = p.next()
	}
	return nil
}
