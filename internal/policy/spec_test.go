package policy_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
	"github.com/fumehood/fumehood/internal/policy"
)

func TestCheckSpec(t *testing.T) {
	mount := func(source, target string, mode api.MountMode) api.Spec {
		return api.Spec{Mounts: []api.Mount{{Source: source, Target: target, Mode: mode}}}
	}
	for _, spec := range []api.Spec{{}, {Name: "a.b_c-1"}, mount("/a", "/dev/shm/b", api.ReadWrite), mount("/a", "/process", "")} {
		if err := policy.CheckSpec(policy.Operator, &spec); err != nil {
			t.Errorf("%+v: %v", spec, err)
		}
	}
	for _, c := range []struct {
		spec api.Spec
		want string
	}{
		{api.Spec{Name: "-a"}, "not a name"},
		{api.Spec{Name: "a/b"}, "not a name"},
		{api.Spec{Name: "é"}, "not a name"},
		{api.Spec{Name: strings.Repeat("a", api.MaxName+1)}, "not a name"},
		{api.Spec{Limits: api.Limits{Memory: -1}}, "between 0"},
		{api.Spec{Limits: api.Limits{CPUs: math.NaN()}}, "cpus"},
		{api.Spec{Limits: api.Limits{CPUs: -1}}, "cpus"},
		{api.Spec{Limits: api.Limits{Disk: api.MiB}}, "at least 16MiB"},
		{mount("a", "/b", ""), "not an absolute path"},
		{mount("/a", "b", ""), "not an absolute path"},
		{mount("/a", "/b", "wo"), "not a mount mode"},
		{mount("/a", "/x/..", ""), "nothing can be mounted"},
		{mount("/a", "/dev/shm/../null", ""), "nothing can be mounted"},
		{api.Spec{Tmpfs: []api.Tmpfs{{Target: "/a"}, {Target: "/a/"}}}, "two mounts"},
		{api.Spec{Tmpfs: make([]api.Tmpfs, api.MaxMounts+1)}, "past the limit"},
		{api.Spec{Env: map[string]string{"A=B": ""}}, "not a variable's name"},
		{api.Spec{Labels: map[string]string{"": "x"}}, "not a label's key"},
	} {
		if err := policy.CheckSpec(policy.Operator, &c.spec); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+.200v: got %v, want %q", c.spec, err, c.want)
		}
	}
	if spec := mount("/a", "/b", ""); !errors.Is(policy.CheckSpec(policy.Caller{Tenant: "t"}, &spec), api.Forbidden) {
		t.Error("a tenant may mount")
	}
	if policy.CheckSpec(policy.Caller{}, &api.Spec{}) == nil || (policy.Caller{}).Sees("") {
		t.Error("the zero caller may do something")
	}
}

func TestTheStateDirectoryIsNeverMounted(t *testing.T) {
	for source, allowed := range map[string]bool{"/": false, "/a": false, "/a/state": false, "/a/state/x": false, "/a/state2": true, "/b": true} {
		if err := policy.CheckMountSource(source, "/a/state"); (err == nil) != allowed {
			t.Errorf("%s: %v", source, err)
		}
	}
}

func TestCheckCommand(t *testing.T) {
	large := strings.Repeat("x", 120<<10)
	for want, command := range map[string]api.Command{
		"no command":           {},
		"NUL":                  {Argv: []string{"a\x00"}},
		"argument 1 is past":   {Argv: []string{"a", large + large}},
		"past the limit of 1M": {Argv: strings.Fields(strings.Repeat(large+" ", 9))},
	} {
		if err := policy.CheckCommand(&command); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
