package cli

import (
	"bufio"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func having(programs ...string) func(string) bool {
	return func(program string) bool { return slices.Contains(programs, program) }
}

func TestPlans(t *testing.T) {
	for name, test := range map[string]struct {
		remedy api.Remedy
		on     machine
		want   string // empty if there can be no plan
	}{
		"runsc": {
			api.InstallRunsc, machine{uid: "1000", programs: "/my state/bin", has: having("go")},
			"CGO_ENABLED=0 GOBIN='/my state/bin' go install " + api.RunscPackage,
		},
		"runsc without Go": {api.InstallRunsc, machine{has: having()}, ""},
		"a first range": {
			api.AddSubuidRange, machine{user: "ann", uid: "1000", has: having("apt-get")},
			"sudo apt-get update\nsudo apt-get install -y uidmap\nsudo usermod --add-subuids 100000-165535 --add-subgids 100000-165535 -- ann",
		},
		"a range that overlaps none in either file": {
			api.AddSubuidRange,
			machine{user: "ann", uid: "1000", has: having("newuidmap"), subuid: "cy:900000:65536\njunk\nbob:100000:65536\n", subgid: "di:200000:10"},
			"sudo usermod --add-subuids 200010-265545 --add-subgids 200010-265545 -- ann",
		},
		"only what is missing": {
			api.AddSubuidRange, machine{user: "ann", uid: "1000", has: having("newuidmap"), subuid: "1000:100000:65536\n"},
			"sudo usermod --add-subgids 165536-231071 -- ann",
		},
		"nothing missing": {
			api.AddSubuidRange, machine{user: "ann", has: having("newuidmap"), subuid: "ann:100000:65536", subgid: "ann:100000:65536"}, "",
		},
		"a profile, as root": {
			api.AllowInAppArmor, machine{uid: "0", daemon: "/my tools/fumehoodd"},
			`tee /etc/apparmor.d/fumehoodd <<'EOF'
abi <abi/4.0>,
include <tunables/global>

profile fumehoodd "/my tools/fumehoodd" flags=(unconfined) {
  userns,
}
EOF
apparmor_parser -r /etc/apparmor.d/fumehoodd`,
		},
		"a path that is a pattern":   {api.AllowInAppArmor, machine{daemon: "/opt/**/fumehoodd"}, ""},
		"a path that ends its quote": {api.AllowInAppArmor, machine{daemon: `/opt/" x/fumehoodd`}, ""},
		"a path of two lines":        {api.AllowInAppArmor, machine{daemon: "/opt/\nEOF/fumehoodd"}, ""},
		"a remedy of a newer daemon": {"new", machine{}, ""},
	} {
		p, err := planRemedy(test.remedy, test.on)
		var lines []string
		for _, step := range p.steps {
			lines = append(lines, step.String())
		}
		if got := strings.Join(lines, "\n"); got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%s: got %v and\n%s", name, err, got)
		}
	}
}

func TestOnlyYesAgrees(t *testing.T) {
	for answer, want := range map[string]bool{"y\n": true, "YES\r\n": true, "y": true, "": false, "\n": false, "no\n": false, "yesterday\n": false} {
		a := &app{stderr: io.Discard}
		if got := a.agrees(bufio.NewScanner(strings.NewReader(answer))); got != want {
			t.Errorf("%q: got %t", answer, got)
		}
	}
}
