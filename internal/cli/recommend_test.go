package cli

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/fumehood/fumehood/api"
)

func TestRecommendTakesAnswersAsFlagsOrLines(t *testing.T) {
	asked := make(chan api.Needs, 1)
	mockDaemon(t, routes{"POST /v1/doctor/recommend": func(w http.ResponseWriter, r *http.Request) {
		var needs api.Needs
		_ = json.NewDecoder(r.Body).Decode(&needs)
		asked <- needs
		sending(api.Recommendation{Tier: api.MicroVM, Problem: &api.Lack{Cause: "no KVM", Fix: "turn it on"}})(w, r)
	}})
	doctor := func(flags, stdin string) (code int, said string) {
		var out strings.Builder
		return Main(strings.Fields("doctor "+flags), strings.NewReader(stdin), &out, &out), out.String()
	}
	want := api.Needs{Languages: []string{"python", "c++"}, Trust: api.Hostile, Workload: api.Syscalls, OwnKernel: true}
	for flags, stdin := range map[string]string{
		"--languages python,c++ --trust hostile --workload syscalls --own-kernel yes": "",
		"--trust hostile": "python c++\nsyscalls\nyes\n",
		"":                "\ufeffPython, and C++\r\nH\r\nsyscall-heavy\r\ny",
	} {
		code, said := doctor("--recommend "+flags, stdin)
		if code != 0 || !strings.Contains(said, "no KVM") || !strings.Contains(said, "turn it on") {
			t.Fatalf("%q: %d, %s", flags, code, said)
		}
		if got := <-asked; !reflect.DeepEqual(got, want) {
			t.Errorf("%q: asked about %+v", flags, got)
		}
	}
	for _, c := range []struct{ flags, stdin, says string }{
		{"--recommend", "c\n", "no answer for --trust"},
		{"--recommend", "c\nuntrusted\n", "trusted, unreviewed, hostile"},
		{"--recommend", "\n", "at least one language"},
		{"--trust hostile", "", "needs --recommend"},
		{"--recommend --fix", "", "cannot go with"},
	} {
		if code, said := doctor(c.flags, c.stdin); code != 1 || !strings.Contains(said, c.says) || len(asked) > 0 {
			t.Errorf("%+v: %d, %s", c, code, said)
		}
	}
}
