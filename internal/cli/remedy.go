package cli

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/home"
)

const (
	firstSubID      = 100_000 // where useradd starts
	subIDCount      = 65_536
	appArmorProfile = "/etc/apparmor.d/fumehoodd"
)

// machine is all that planning a remedy needs to know.
type machine struct {
	user, uid      string
	subuid, subgid string // what /etc/subuid and /etc/subgid hold
	programs       string // where runsc goes
	daemon         string // the real path of fumehoodd
	has            func(program string) bool
}

func surveyMachine() (machine, error) {
	dir, err := home.Find()
	if err != nil {
		return machine{}, err
	}
	daemon, err := daemonProgram()
	if err != nil {
		return machine{}, err
	}
	m := machine{uid: strconv.Itoa(os.Geteuid()), programs: dir.Programs(), daemon: daemon}
	if account, err := user.Current(); err == nil {
		m.user = account.Username
	}
	for path, content := range map[string]*string{"/etc/subuid": &m.subuid, "/etc/subgid": &m.subgid} {
		data, err := os.ReadFile(path)
		if err != nil && !os.IsNotExist(err) {
			return machine{}, err
		}
		*content = string(data)
	}
	m.has = func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	return m, nil
}

// plan is a remedy spelled out, to be shown and then run.
type plan struct {
	purpose string
	steps   []planStep
}

type planStep struct {
	env   []string
	argv  []string
	stdin string
}

// String gives the commands as they could be pasted into a shell.
func (p plan) String() string {
	var text strings.Builder
	for _, step := range p.steps {
		fmt.Fprintln(&text, step)
	}
	return fmt.Sprintf("To %s:\n\n%s\n", p.purpose, text.String())
}

func (s planStep) String() string {
	var words []string
	for _, variable := range s.env {
		name, value, _ := strings.Cut(variable, "=")
		words = append(words, name+"="+shellWords([]string{value}))
	}
	words = append(words, shellWords(s.argv))
	if s.stdin != "" {
		words = append(words, "<<'EOF'\n"+s.stdin+"EOF")
	}
	return strings.Join(words, " ")
}

func (m machine) asRoot(argv ...string) planStep {
	if m.uid != "0" {
		argv = append([]string{"sudo"}, argv...)
	}
	return planStep{argv: argv}
}

func planRemedy(remedy api.Remedy, m machine) (plan, error) {
	switch remedy {
	case api.InstallRunsc:
		return planRunsc(m)
	case api.AddSubuidRange:
		return planSubIDs(m)
	case api.AllowInAppArmor:
		return planAppArmor(m)
	default:
		return plan{}, api.Errorf(api.Unsupported, "this release cannot apply the fix %q", remedy).WithHint("follow the fix shown above")
	}
}

func planRunsc(m machine) (plan, error) {
	if !m.has("go") {
		return plan{}, api.Errorf(api.Unsupported, "building runsc needs Go, which is not on PATH").
			WithHint("install Go, or put gVisor's runsc on PATH")
	}
	return plan{"build gVisor's runsc", []planStep{{
		env:  []string{"CGO_ENABLED=0", "GOBIN=" + m.programs},
		argv: []string{"go", "install", api.RunscPackage},
	}}}, nil
}

func planSubIDs(m machine) (plan, error) {
	p := plan{purpose: "let sandboxes have more than one user"}
	if !m.has("newuidmap") {
		if !m.has("apt-get") {
			return plan{}, api.Errorf(api.Unsupported, "newuidmap is missing, and there is no apt-get to install it").
				WithHint("install the package that has it, often called shadow-utils or shadow, and run this again")
		}
		p.steps = append(p.steps, m.asRoot("apt-get", "update"), m.asRoot("apt-get", "install", "-y", "uidmap"))
	}

	uids, gids := parseSubIDs(m.subuid), parseSubIDs(m.subgid)
	first := freeSubIDs(slices.Concat(uids, gids))
	span := fmt.Sprintf("%d-%d", first, first+subIDCount-1)
	mine := func(r subIDRange) bool { return r.owner == m.user || r.owner == m.uid }
	var flags []string
	if !slices.ContainsFunc(uids, mine) {
		flags = append(flags, "--add-subuids", span)
	}
	if !slices.ContainsFunc(gids, mine) {
		flags = append(flags, "--add-subgids", span)
	}
	switch {
	case len(flags) > 0 && m.user == "":
		return plan{}, api.Errorf(api.Unsupported, "user %s has no name to give a range to", m.uid)
	case len(flags) > 0:
		p.steps = append(p.steps, m.asRoot(slices.Concat([]string{"usermod"}, flags, []string{"--", m.user})...))
	case len(p.steps) == 0:
		return plan{}, api.Errorf(api.Conflict, "%s has a subuid range and newuidmap already", cmp.Or(m.user, m.uid)).
			WithHint("if they are newer than the daemon, restart it: fumehood daemon stop")
	}
	return p, nil
}

// subIDRange is a line of /etc/subuid or /etc/subgid.
type subIDRange struct {
	owner        string
	first, count int64
}

func parseSubIDs(text string) []subIDRange {
	var ranges []subIDRange
	for line := range strings.Lines(text) {
		owner, numbers, _ := strings.Cut(strings.TrimSpace(line), ":")
		r := subIDRange{owner: owner}
		if _, err := fmt.Sscanf(numbers, "%d:%d", &r.first, &r.count); err == nil && r.count > 0 {
			ranges = append(ranges, r)
		}
	}
	return ranges
}

// freeSubIDs returns the start of the first gap that holds a whole range.
func freeSubIDs(taken []subIDRange) int64 {
	slices.SortFunc(taken, func(a, b subIDRange) int { return cmp.Compare(a.first, b.first) })
	first := int64(firstSubID)
	for _, r := range taken {
		if r.first < first+subIDCount {
			first = max(first, r.first+r.count)
		}
	}
	return first
}

func planAppArmor(m machine) (plan, error) {
	// Even between quotes these are patterns, which could match other programs.
	if strings.ContainsAny(m.daemon, `"\*?[]{}^`) || strings.ContainsFunc(m.daemon, unicode.IsControl) {
		return plan{}, api.Errorf(api.Unsupported, "an AppArmor profile cannot safely name %q", m.daemon).
			WithHint("install Fumehood in a folder with a plainer name")
	}
	write := m.asRoot("tee", appArmorProfile)
	write.stdin = `abi <abi/4.0>,
include <tunables/global>

profile fumehoodd "` + m.daemon + `" flags=(unconfined) {
  userns,
}
`
	return plan{"let the daemon make user namespaces", []planStep{write, m.asRoot("apparmor_parser", "-r", appArmorProfile)}}, nil
}
