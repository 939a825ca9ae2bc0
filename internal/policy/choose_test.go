package policy

import (
	"errors"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/fumehood/fumehood/api"
)

var plainToken = Caller{Tenant: "ci"}

func scoresOf(distrust, sensitivity, complexity int) api.Scores {
	return api.Scores{Distrust: distrust, Sensitivity: sensitivity, Complexity: complexity}
}

func commandOf(line string) *api.Command { return &api.Command{Argv: strings.Fields(line)} }

func TestScoresComeFromTheRequest(t *testing.T) {
	tools := map[string]api.Scores{"curl": scoresOf(3, 2, 0), "mild": {}, "harsh": scoresOf(5, 0, 0)}
	allow, secret := api.NetworkRules{Allow: []string{"a.test"}}, api.NetworkRules{Secrets: []string{"KEY"}}
	for name, c := range map[string]struct {
		subject Subject
		want    api.Scores
	}{
		"a snippet":       {Subject{Caller: Operator, Spec: &api.Spec{}, Command: commandOf("qjs"), FitsWasm: true}, scoresOf(1, 0, 0)},
		"a program":       {Subject{Spec: &api.Spec{Image: api.PythonImage}, Command: commandOf("ls")}, scoresOf(2, 0, 1)},
		"a shell":         {Subject{Spec: &api.Spec{}, Command: commandOf("/bin/sh -c ls")}, scoresOf(2, 0, 2)},
		"a pulled image":  {Subject{Spec: &api.Spec{Image: "alpine"}}, scoresOf(3, 0, 2)},
		"a build":         {Subject{Spec: &api.Spec{Image: api.BaseImage}, Seeded: true}, scoresOf(3, 0, 2)},
		"only denials":    {Subject{Spec: &api.Spec{NetworkRules: api.NetworkRules{Deny: []string{"a.test"}}}}, scoresOf(2, 0, 2)},
		"an allowed host": {Subject{Spec: &api.Spec{NetworkRules: allow}}, scoresOf(2, 0, 3)},
		"a secret":        {Subject{Spec: &api.Spec{NetworkRules: secret}}, scoresOf(2, 2, 2)},
		"an rw mount":     {Subject{Spec: &api.Spec{Mounts: []api.Mount{{Mode: api.ReadWrite}}, NetworkRules: allow}}, scoresOf(2, 3, 3)},
		"the operator's":  {Subject{Spec: &api.Spec{}, Network: api.NetworkPolicy{Mode: api.NetworkOpen, NetworkRules: secret}}, scoresOf(3, 3, 3)},
		"none of those":   {Subject{Spec: &api.Spec{Network: api.NetworkNone}, Network: api.NetworkPolicy{NetworkRules: allow}}, scoresOf(2, 0, 2)},
		"everything":      {Subject{Spec: &api.Spec{Image: "x", Network: api.NetworkHost, Desktop: true, Mounts: []api.Mount{{Mode: api.ReadWrite}}}}, scoresOf(4, 5, 5)},
		"a named tool":    {Subject{Spec: &api.Spec{Risk: api.Risk{Tool: "Harsh"}}}, scoresOf(5, 0, 2)},
		"a milder name":   {Subject{Spec: &api.Spec{Risk: api.Risk{Tool: "mild"}}, Command: commandOf("/usr/bin/curl")}, scoresOf(3, 2, 1)},
		"lower and more":  {Subject{Spec: &api.Spec{Risk: api.Risk{Scores: scoresOf(1, 4, 1)}}}, scoresOf(2, 4, 2)},
	} {
		if got, factors := Score(c.subject, tools); got != c.want {
			t.Errorf("%s: got %v from %q, want %v", name, got, factors, c.want)
		}
	}
}

func TestScoresGiveTheTier(t *testing.T) {
	for _, c := range []struct {
		scores   api.Scores
		fitsWasm bool
		policy   api.TierPolicy
		tier     api.Tier
		tight    bool
	}{
		{scores: scoresOf(3, 3, 0), fitsWasm: true, tier: api.Wasm},
		{scores: scoresOf(3, 3, 0), tier: api.Native},
		{scores: scoresOf(3, 4, 0), fitsWasm: true, tier: api.Native, tight: true},
		{scores: scoresOf(3, 4, 4), tier: api.Native, tight: true},
		{scores: scoresOf(3, 4, 5), tier: api.MicroVM},
		{scores: scoresOf(4, 0, 0), fitsWasm: true, tier: api.GVisor},
		{scores: scoresOf(5, 5, 1), tier: api.GVisor, tight: true},
		{scores: scoresOf(5, 5, 2), tier: api.MicroVM},
		{scores: scoresOf(1, 0, 0), fitsWasm: true, policy: api.TierPolicy{Floor: api.Native}, tier: api.Native},
		{scores: scoresOf(1, 1, 1), policy: api.TierPolicy{TightFrom: 3, Floor: api.GVisor}, tier: api.GVisor, tight: true},
		{scores: scoresOf(1, 1, 1), policy: api.TierPolicy{MicroVMFrom: 3}, tier: api.MicroVM},
		{scores: scoresOf(5, 5, 5), policy: api.TierPolicy{MicroVMFrom: 16, GVisorFromDistrust: 6}, tier: api.Native, tight: true},
	} {
		if got := verdict(c.scores, c.fitsWasm, c.policy); got.Tier != c.tier || got.Tight != c.tight || !strings.Contains(got.Reason, c.scores.String()) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

var someScores = rapid.Custom(func(t *rapid.T) api.Scores {
	score := rapid.IntRange(0, api.MaxScore)
	return scoresOf(score.Draw(t, "distrust"), score.Draw(t, "sensitivity"), score.Draw(t, "complexity"))
})

func someTierPolicy(t *rapid.T) api.TierPolicy {
	return api.TierPolicy{
		Floor:     rapid.SampledFrom(append([]api.Tier{"", ""}, Tiers...)).Draw(t, "floor"),
		TightFrom: rapid.IntRange(0, 16).Draw(t, "tight"), MicroVMFrom: rapid.IntRange(0, 16).Draw(t, "microvm"),
		GVisorFromDistrust: rapid.IntRange(0, 6).Draw(t, "gvisor"),
		Tools:              rapid.MapOf(rapid.SampledFrom([]string{"curl", "sh", "mine"}), someScores).Draw(t, "tools"),
	}
}

func someSubject(t *rapid.T) Subject {
	s := Subject{
		Caller:  rapid.SampledFrom([]Caller{Operator, plainToken}).Draw(t, "caller"),
		Command: rapid.SampledFrom([]*api.Command{nil, {}, commandOf("curl"), commandOf("/bin/sh"), commandOf("qjs")}).Draw(t, "command"),
		Spec: &api.Spec{
			Image:   rapid.SampledFrom([]string{"", "alpine"}).Draw(t, "image"),
			Network: rapid.SampledFrom(append([]api.NetworkMode{""}, modesByReach...)).Draw(t, "network"),
			Mounts:  rapid.SampledFrom([][]api.Mount{nil, {{}}, {{Mode: api.ReadWrite}}}).Draw(t, "mounts"),
			Desktop: rapid.Bool().Draw(t, "desktop"),
		},
	}
	s.FitsWasm = s.program() != "" && rapid.Bool().Draw(t, "fits")
	return s
}

func TestNothingThatACallerAddsLowersTheTier(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, tiers := someSubject(t), someTierPolicy(t)
		before := Choose(s, tiers)
		for _, add := range []func(){
			func() { s.Spec.Risk.Tool = rapid.SampledFrom([]string{"curl", "mine", "unknown"}).Draw(t, "tool") },
			func() { s.Spec.Risk.Scores = someScores.Draw(t, "raised") },
			func() { s.Spec.Risk.Scores = Highest(s.Spec.Risk.Scores, someScores.Draw(t, "raised again")) },
			func() { s.Spec.Secrets = []string{"KEY"} },
			func() { s.Spec.Allow = []string{"a.test"} },
			func() { s.Caller = plainToken },
			func() { s.FitsWasm = false },
		} {
			add()
			after := Choose(s, tiers)
			loosened := before.Tight && !after.Tight && after.Tier != api.MicroVM
			if strength(after.Tier) < strength(before.Tier) || Highest(*after.Scores, *before.Scores) != *after.Scores || loosened {
				t.Fatalf("%+v became %+v", before, after)
			}
			before = after
		}
	})
}

func TestAChoiceKeepsToThePolicy(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, tiers := someSubject(t), someTierPolicy(t)
		s.Spec.Risk.Scores = someScores.Draw(t, "asked")
		choice := Choose(s, tiers)
		least := Highest(s.Spec.Risk.Scores, tiers.Tools[s.program()])
		distrusted := tiers.GVisorFromDistrust > 0 && choice.Scores.Distrust >= tiers.GVisorFromDistrust
		switch {
		case errors.Join(CheckTier(plainToken, choice.Tier, tiers.Floor), CheckTier(plainToken, DefaultTier(tiers.Floor), tiers.Floor), checkScores(*choice.Scores)) != nil,
			Highest(*choice.Scores, least) != *choice.Scores,
			choice.Tier == api.Wasm && (!s.FitsWasm || choice.Tight),
			distrusted && strength(choice.Tier) < strength(api.GVisor):
			t.Fatalf("%+v", choice)
		}
	})
}

func TestOnlyAnAdminGoesBelowTheFloor(t *testing.T) {
	for i, floor := range Tiers {
		for j, tier := range Tiers {
			if err := CheckTier(plainToken, tier, floor); errors.Is(err, api.Forbidden) != (j < i) || CheckTier(Operator, tier, floor) != nil {
				t.Errorf("%s under the floor %s: %v", tier, floor, err)
			}
		}
	}
}

func TestWrongRisksAreRefused(t *testing.T) {
	for _, risk := range []api.Risk{{Scores: scoresOf(-1, 0, 0)}, {Scores: scoresOf(0, 0, 6)}, {Tool: "a\x1b[2J"}, {Tool: strings.Repeat("a", 64)}} {
		if err := CheckRisk(risk, api.AutoTier); !errors.Is(err, api.Invalid) {
			t.Errorf("%#v: %v", risk, err)
		}
	}
	if CheckRisk(api.Risk{Tool: "g++"}, "") != nil || CheckRisk(api.Risk{Tool: "g++"}, api.Native) == nil {
		t.Error("a risk goes with no tier, and not with a named one")
	}
}

func TestTightLimitsAreDefaultsAndCaps(t *testing.T) {
	host := api.Limits{Memory: 768 * api.MiB, CPUs: 8, Pids: 2048}
	for asked, want := range map[api.Limits]api.Limits{
		{}:                                    {Memory: 768 * api.MiB, CPUs: 1, Pids: 512},
		{Memory: api.GiB, CPUs: 0.5, Pids: 9}: {Memory: api.GiB, CPUs: 0.5, Pids: 9},
	} {
		if got, err := Tighten(asked, api.TightLimits{}, host); err != nil || got != want {
			t.Errorf("%+v: got %+v, %v", asked, got, err)
		}
	}
	for _, asked := range []api.Limits{{Memory: 2 * api.GiB}, {MemorySoft: 2 * api.GiB}, {CPUs: 1.5}, {Pids: 65}} {
		if _, err := Tighten(asked, api.TightLimits{Pids: 64}, host); !errors.Is(err, api.Forbidden) {
			t.Errorf("%+v: %v", asked, err)
		}
	}
}

func TestOnlyPlainPythonDoesWithoutLinux(t *testing.T) {
	for code, want := range map[string]bool{
		"print(6 * 7)": false, "import math, json as j; print(math.pi)": false, "from collections.abc import Set, Sized": false,
		"import numpy": true, "import math, socket": true, "if 1:\n  from os import system": true, "import re; import ssl": true,
		"from . import a": true, "import math, \\\n zlib": true, "__import__('os')": true, "print(open('/etc/passwd').read())": true,
	} {
		if got := NeedsLinux([]string{"python3", "-c", code}); got != want {
			t.Errorf("%q: got %v", code, got)
		}
	}
	if !NeedsLinux([]string{"python", "script.py"}) || !NeedsLinux([]string{"python"}) || NeedsLinux([]string{"qjs", "a.js"}) {
		t.Error("Python that cannot be seen needs Linux, and QuickJS never does")
	}
}

func TestRecommendations(t *testing.T) {
	for answers, want := range map[string]api.Tier{
		"javascript unreviewed light no": api.Wasm, "WASM trusted compute no": api.Wasm, "js,wasm trusted light no": api.Wasm,
		"python trusted light no": api.Native, "javascript trusted compute no": api.Native, "js,ruby trusted light no": api.Native,
		"wasm trusted syscalls no": api.Native, "wasm hostile light no": api.GVisor, "c hostile compute no": api.GVisor,
		"c hostile syscalls no": api.MicroVM, "wasm trusted light yes": api.MicroVM,
		"c maybe light no": "", "c trusted heavy no": "", ", trusted light no": "",
	} {
		words := strings.Fields(answers)
		needs := api.Needs{Languages: strings.Split(words[0], ","), Trust: api.Trust(words[1]), Workload: api.Workload(words[2]), OwnKernel: words[3] == "yes"}
		if got, reason, err := Recommend(needs, []string{"qjs"}, ""); got != want || (err == nil) == (reason == "") {
			t.Errorf("%s: got %q, %q, %v", answers, got, reason, err)
		}
		if got, _, err := Recommend(needs, []string{"qjs"}, api.GVisor); err == nil && strength(got) != max(strength(want), strength(api.GVisor)) {
			t.Errorf("%s, above a floor: got %q", answers, got)
		}
	}
}
