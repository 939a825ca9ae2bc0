package policy

import (
	"errors"
	"slices"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestOnlyAnAdminIsLentATool(t *testing.T) {
	spec := api.Spec{Tools: []api.Tool{{Name: "a"}}}
	if err := CheckSpec(Caller{Tenant: "a"}, &spec); !errors.Is(err, api.Forbidden) {
		t.Errorf("got %v", err)
	}
}

func TestToolsShareMountsAndGiveWay(t *testing.T) {
	at := func(targets ...string) (mounts []api.Mount) {
		for _, target := range targets {
			mounts = append(mounts, api.Mount{Source: target, Target: target})
		}
		return mounts
	}
	spec := api.Spec{Mounts: at("/asked"), Tools: []api.Tool{{Mounts: at("/a/b", "/a-b", "/asked")}, {Mounts: at("/a", "/a-b")}}}
	if got := ToolMounts(&spec); !slices.Equal(got, at("/a", "/a-b")) {
		t.Errorf("got %v", got)
	}
}
